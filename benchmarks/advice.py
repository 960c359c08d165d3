"""How often the advice is wrong, in simulated seasons that end a third under or a third over the threshold.

    python benchmarks/advice.py [--seasons 1000]

A scout photographs 20 leaves a week for five weeks, with missed visits, late leaves, spoiled photos, releases and
mistyped tags. On the last visit the scout does as the advice says, until it is `treat`, `wait` or `count again`.
"""

import argparse
import math
import re
from collections import Counter
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
from scipy import optimize, stats

from greenfly.core.ranges import spread
from greenfly.monitor.decision import MARGIN
from greenfly.monitor.records import RANGE_DEVIATIONS, Event, Record
from greenfly.monitor.rules import Rule, read_rules
from greenfly.monitor.sampling import POTATO
from greenfly.monitor.trend import Settings, trends

RULES = ("potato-leafroll", "potato", "potato-late", "sorghum", "sorghum-tally", "cereal-uk-early")
PLACE, LAST_VISIT, WEEKS, UNITS = "North house", date(2026, 6, 29), 5, 20
RANGE_WIDTH = 0.795
"""The bundled model's, for aphids."""


class Counting(NamedTuple):
    """From docs/accuracy.md. Each photo also errs by as much as its range says."""

    bias: float
    false_aphids: float
    exactly_zero: float


COUNTINGS = {
    "by eye": None,
    "sorghum": Counting(-0.009, 0.23, 0.9),
    "close-ups": Counting(-0.09, 0.23, 0.9),
    "pans": Counting(-0.16, 0.23, 0.9),
    "strangers": Counting(0.18, 0.7, 0.7),
}


class Outcome(NamedTuple):
    first: str
    last: str
    units: int


def clumping(mean: float) -> float:
    return mean**2 / (POTATO.variance(mean) - mean)


def mean_at(rule: Rule, side: int) -> float:
    """The aphids a unit that put the rule's own figure a third under (-1) or over (+1) its threshold."""
    if rule.mean:
        return rule.mean * (1 + side * MARGIN)

    def excess(mean: float) -> float:
        k = clumping(mean)
        return stats.nbinom.sf(rule.over, k, k / (k + mean)) - rule.share * (1 + side * MARGIN)

    return optimize.brentq(excess, 0.1, 1e4)


class Season:
    def __init__(self, rule: Rule, mean: float, counting: Counting | None, rng: np.random.Generator) -> None:
        self.rule, self.mean, self.counting, self.rng = rule, mean, counting, rng
        self.rate = rng.uniform(-0.03, 0.12)
        self.records: list[Record] = []
        self.truths: list[int] = []
        days = [LAST_VISIT - timedelta(7 * week) for week in reversed(range(WEEKS))]
        self.events = [Event(day, PLACE, "biocontrol") for day in days] if rng.random() < 0.4 else []
        for day in days:
            if day == LAST_VISIT or rng.random() > 0.2:
                late = int(rng.integers(1, 6)) if rng.random() < 0.3 else 0
                self.take(day, UNITS - late)
                self.take(day + timedelta(1), late)

    def take(self, day: date, units: int) -> None:
        # The truth stands still during the last visit, so that it is known.
        rng, mean = self.rng, max(self.mean * math.exp(self.rate * min((day - LAST_VISIT).days, 0)), 0.05)
        truths = rng.negative_binomial(k := clumping(mean), k / (k + mean), units)
        counts, slips = self._counted(truths), rng.random(units)
        for count, slip in zip(counts.tolist(), slips, strict=True):
            record = Record(day, PLACE, count, self.rule.unit)
            if self.counting:
                record = record._replace(model="bundled", error=RANGE_WIDTH * spread(count) / RANGE_DEVIATIONS)
            self.records.append(record._replace(**self._slip(slip)))
        self.truths += truths.tolist()

    def _counted(self, truths: np.ndarray) -> np.ndarray:
        if not (counting := self.counting):
            return truths
        rng, size, share = self.rng, len(truths), 1 - counting.exactly_zero
        deviations = RANGE_WIDTH / RANGE_DEVIATIONS * np.array([spread(each) for each in truths])
        # A range is wide even at none, but a few aphids cannot be missed by more than there are.
        found = truths * (1 + counting.bias) + rng.normal(0, np.minimum(deviations, truths / 2))
        false = (rng.random(size) < share) * rng.geometric(share / counting.false_aphids, size)
        return np.floor(found + rng.random(size)).clip(0) + false

    def _slip(self, chance: float) -> dict[str, object]:
        slips = [{"place": "Nroth house"}, {"treatment": "soap"}, {"kind": "plant"}, {"day": date(2000, 1, 1)}]
        slips += [{"count": None}] * 6 * bool(self.counting)
        return slips[at] if (at := int(chance / 0.005)) < len(slips) else {}

    def follow(self) -> Outcome:
        today, answers = LAST_VISIT + timedelta(1), []
        for _ in range(30):
            found = trends(self.records, self.events, lambda _: Settings(self.rule), today)
            trend = next(each for each in found if (each.series.place, each.series.kind) == (PLACE, self.rule.unit))
            action, step = trend.decision.action, trend.decision.next_step
            answers.append(action)
            if more := re.match(r"Take (?:about|up to) (\d+) more", step):
                self.take(today, int(more[1]))
            elif "mummy check" in step:
                self.events.append(Event(today, PLACE, "mummy check"))
                answers.pop()  # It is `treat` but for that.
            elif action == "check first":
                self._check(step)
            else:
                break
        return Outcome(answers[0], answers[-1], len(trend.series.visits[-1].units))

    def _check(self, step: str) -> None:
        for at, (record, truth) in enumerate(zip(self.records, self.truths, strict=True)):
            if "dates or tags" in step:
                self.records[at] = record._replace(kind=self.rule.unit, treatment="")
                if record.day.year < LAST_VISIT.year:
                    self.records[at] = record._replace(day=max(each.day for each in self.records[: at + 1]))
            elif record.day >= LAST_VISIT and (record.count is None or "photos by eye" in step):
                self.records[at] = record._replace(count=truth, model="", error=0)


def simulate(rule: Rule, side: int, counting: Counting | None, seasons: int, seed: int = 0) -> list[Outcome]:
    rng, mean = np.random.default_rng(seed), mean_at(rule, side)
    return [Season(rule, mean, counting, rng).follow() for _ in range(seasons)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seasons", type=int, default=1000, help="For each rule, way of counting and side.")
    seasons = parser.parse_args().seasons
    print("| Rule | Counting | Wrong wait | Wrong treat | Undecided at first | Undecided in the end | Median units |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name in RULES:
        for way, counting in COUNTINGS.items():
            over, under = (simulate(read_rules()[name], side, counting, seasons) for side in (1, -1))
            shares = [Counter(each.last for each in own)[wrong] for own, wrong in ((over, "wait"), (under, "treat"))]
            shares += [sum(each[at] not in ("treat", "wait") for each in over + under) / 2 for at in (0, 1)]
            cells = " | ".join(f"{share / seasons:.1%}" for share in shares)
            print(f"| {name} | {way} | {cells} | {np.median([each.units for each in over + under]):.0f} |", flush=True)


if __name__ == "__main__":
    main()
