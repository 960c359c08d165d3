"""Each place's trend, for `greenfly trend` and the app alike."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from greenfly.monitor.boards import BOARD_CM, UNPROVEN_SPLIT, Catch, catches
from greenfly.monitor.decision import Decision, decide
from greenfly.monitor.growth import Growth, Point, aphid_days, fit_growth
from greenfly.monitor.intervals import mean_if_known
from greenfly.monitor.periods import Break, breaks_in
from greenfly.monitor.records import PLURALS, Event, Kind, Record, noun
from greenfly.monitor.rules import Rule, own_rule
from greenfly.monitor.sampling import POTATO, PRECISION, fit_taylor
from greenfly.monitor.visits import Series, gather


class Settings(NamedTuple):
    rule: Rule | None = None
    threshold: float | None = None
    """The user's own, in aphids a unit. Where there is no rule, it serves the kind that is counted most."""
    board_cm: tuple[float, float] = BOARD_CM


@dataclass(frozen=True, eq=False)
class Trend:
    series: Series
    points: list[Point]
    """Aphids a unit; on boards, new catch a board and day."""
    catches: list[Catch]
    breaks: list[Break]
    growth: Growth | None
    rule: Rule | None
    board_cm: tuple[float, float]
    decision: Decision
    notes: list[str]
    questions: list[str]

    @property
    def title(self) -> str:
        return f"{self.series.place} ({self.series.arm})" if self.series.arm else self.series.place

    @property
    def measure(self) -> str:
        return "new aphids a board and day" if self.series.kind == "board" else f"aphids a {noun(self.series.kind)}"

    @property
    def threshold(self) -> float | None:
        """Only a rule for this kind of unit has a say."""
        return self.rule.mean if self.rule and self.rule.unit == self.series.kind else None

    @property
    def days_to_threshold(self) -> float | None:
        """From the last count."""
        if not (self.threshold and self.points) or any(each.day >= self.points[-1].day for each in self.breaks):
            return None
        if self.series.visits[-1].is_picked:
            return None
        now = self.points[-1].mean.value
        return 0.0 if now >= self.threshold else self.growth and self.growth.days_until(self.threshold, now)

    def summary(self) -> dict[str, Any]:
        """The figures as JSON, without the visits."""
        series, growth, last = self.series, self.growth, self.points[-1] if self.points else None
        return {
            "place": series.place,
            "kind": series.kind or "photo",
            "treatment": series.arm or None,
            "measure": self.measure,
            "date": last and last.day.isoformat(),
            "mean": last and last.mean.value,
            "interval": last and last.mean.interval,
            "direction": growth and growth.direction,
            "growth_rate": growth and growth.rate,
            "growth_interval": growth and growth.interval,
            "growth_since": growth and growth.since.isoformat(),
            "doubling_days": growth and growth.doubling_days,
            "aphid_days": None if series.kind == "board" or not last else aphid_days(self.points),
            "threshold": self.threshold,
            "days_to_threshold": self.days_to_threshold,
            "decision": self.decision._asdict(),
            "missing": series.missing,
            "notes": self.notes,
            "questions": self.questions,
        }

    def to_record(self) -> dict[str, Any]:
        restarts = [{"after": each.day.isoformat(), "cause": each.cause} for each in self.breaks]
        return self.summary() | {
            "precision": self._precision(),
            "restarts": restarts,
            "visits": list(self._visit_records()),
        }

    def _precision(self) -> dict[str, float] | None:
        """What it takes to know the last mean to a standard error of a quarter, whatever the threshold."""
        if self.series.kind in ("", "board") or not (self.points and (last := self.points[-1].mean).value):
            return None
        law = fit_taylor([point.mean for point in self.points])
        law = law if law and 1 <= law.b <= 1.9 else POTATO  # Green's line runs away as b nears 2.
        needed, total = law.sample_size(last.value, PRECISION), law.stop_total(last.units, PRECISION)
        return {"units_needed": needed, "stop_total": total, "taylor_a": law.a, "taylor_b": law.b}

    def _visit_records(self) -> Iterator[dict[str, Any]]:
        by_day = {catch.day: catch for catch in self.catches}
        for visit in self.series.visits:
            record = {
                "date": visit.day.isoformat(),
                "units": visit.mean.units,
                "missing": visit.missing,
                "mean": visit.mean.value,
                "interval": visit.mean.interval,
                "models": sorted(visit.models),
            }
            if self.series.kind == "board":
                catch = by_day.get(visit.day)
                record |= {
                    "insects": mean_if_known([unit.insects for unit in visit.units]),
                    "catch_per_day": catch and catch.aphids.value,
                    "catch_per_day_per_100_cm2": catch and catch.aphids.value * 100 / math.prod(self.board_cm),
                    "insects_per_day": catch and catch.insects,
                }
            yield record


def trends(records: Iterable[Record], events: Iterable[Event], settings_of: Callable[[str], Settings]) -> list[Trend]:
    """One for each place and kind of unit."""
    by_place = defaultdict(list)
    for event in events:
        by_place[event.place].append(event)
    gathered, units = gather(records), defaultdict[str, Counter[Kind]](Counter)
    for series in gathered:
        if series.kind not in ("", "board"):
            units[series.place][series.kind] += sum(len(visit.units) for visit in series.visits)
    return [_trend(each, by_place[each.place], settings_of(each.place), units[each.place]) for each in gathered]


def _trend(series: Series, events: Sequence[Event], settings: Settings, units: Counter[Kind]) -> Trend:
    breaks, rule = breaks_in(series, events), settings.rule
    if rule is None and settings.threshold is not None and units:
        rule = own_rule(settings.threshold, units.most_common(1)[0][0])  # One number cannot suit leaves and plants.
    if series.kind == "board":
        caught, questions = catches(series, events, breaks)
        points = [Point(catch.day, catch.aphids) for catch in caught]
    else:
        caught, questions, points = [], [], [Point(visit.day, visit.mean) for visit in series.visits]
    passed = [each for each in breaks if points and each.day < points[-1].day]
    # Picked units, and two models' counts together, would pass for a change.
    unfit = {visit.day for visit in series.visits if len(visit.models) > 1 or visit.is_picked}
    growth = fit_growth([p for p in points if p.day not in unfit and (not passed or p.day > passed[-1].day)])
    decision = decide(series, rule, growth, events, breaks)
    notes = list(_notes(series, passed, rule))
    return Trend(series, points, caught, breaks, growth, rule, settings.board_cm, decision, notes, questions)


def _notes(series: Series, passed: Sequence[Break], rule: Rule | None) -> Iterator[str]:
    plural = PLURALS[series.kind]
    if passed:
        yield f"Growth is fitted to the counts after {passed[-1].day}: {passed[-1].cause}."
    if len(models := sorted({model for visit in series.visits for model in visit.models})) > 1:
        yield f"These counts come from {len(models)} models ({', '.join(models)}). Count again with one."
    if series.missing:
        yield f"Missing, and not taken as zero: {series.missing:,} of the {plural}."
    if picked := sum(visit.left_out + visit.is_picked * len(visit.units) for visit in series.visits):
        yield f"Picked for their aphids, and so left out of growth and decisions: {picked:,} of the {plural}."
    if series.kind == "board" and models:
        yield UNPROVEN_SPLIT
    if series.kind == "board" and len(series.visits) == 1:
        yield "New catch needs a second reading, or the day on which the board went up."
    if (
        rule
        and rule.unit == series.kind
        and (scope := "; ".join(filter(None, (rule.crop, rule.species, rule.region, rule.stage))))
    ):
        yield f"The rule is for: {scope}. {rule.note}".strip()
