"""Each place's trend, for `greenfly trend` and the app alike."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

from greenfly.io.dates import long_day
from greenfly.monitor.boards import Catch, catches
from greenfly.monitor.decision import ACTIONS, Decision, Situation, decide, is_undecided
from greenfly.monitor.makeup import Makeup
from greenfly.monitor.means import Growth, Point, aphid_days, fit_growth, mean_if_known
from greenfly.monitor.records import PLURALS, Break, Event, Kind, Record, Series, noun
from greenfly.monitor.rules import Rule, own_rule
from greenfly.monitor.sampling import POTATO, PRECISION, fit_taylor
from greenfly.monitor.tags import is_in_the_future
from greenfly.monitor.visits import breaks_in, gather, with_visits_finished

BOARD_CM = (15.0, 10.0)
_UNPROVEN_SPLIT = "On boards the model's split between aphids and other insects is unproven. Trust all insects more."


class Settings(NamedTuple):
    rule: Rule | None = None
    threshold: float | None = None
    """The user's own, in aphids a unit. It serves where there is no rule."""
    board_cm: tuple[float, float] = BOARD_CM
    threshold_unit: Kind = ""
    """If empty, the kind that was counted first, so that later counts never change what the threshold means."""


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
    """For the user, about odd dates and names."""
    today: date

    @property
    def age_days(self) -> int | None:
        """Of the last count."""
        return max((self.today - self.series.visits[-1].day).days, 0) if self.series.visits else None

    @property
    def urgency(self) -> float:
        """Higher is more urgent. The whole part is the action's; the rest grows with the level."""
        level = self.points[-1].mean.value if self.points else 0
        return len(ACTIONS) - 1 - ACTIONS.index(self.decision.action) + level / (level + (self.threshold or 10))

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
        if not (self.threshold and self.points):
            return None
        if any(each.restarts and each.day >= self.points[-1].day for each in self.breaks):
            return None
        if self.series.visits[-1].is_picked:
            return None
        now = self.points[-1].mean.value
        return 0.0 if now >= self.threshold else self.growth and self.growth.days_until(self.threshold, now)

    @property
    def makeup(self) -> Makeup:
        """At the last visit."""
        return Makeup.of(self.series.visits[-1].units if self.series.visits else [])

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
            **self.makeup.to_record(series.labels),
            "direction": growth and growth.direction,
            "growth_rate": growth and growth.rate,
            "growth_interval": growth and growth.interval,
            "growth_since": growth and growth.since.isoformat(),
            "doubling_days": growth and growth.doubling_days,
            "aphid_days": None if series.kind == "board" or not last else aphid_days(self.points),
            "threshold": self.threshold,
            "threshold_unit": self.rule and self.rule.unit,
            "days_to_threshold": self.days_to_threshold,
            "decision": {name: getattr(self.decision, name) for name in ("action", "reason", "source")},
            "advice": self.decision.advice,
            "next_step": self.decision.next_step,
            "urgency": self.urgency,
            "age_days": self.age_days,
            "missing": series.missing,
            "notes": self.notes,
            "questions": self.questions,
        }

    def to_record(self) -> dict[str, Any]:
        restarts = [{"after": each.day.isoformat(), "cause": each.cause} for each in self.breaks if each.restarts]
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
                "first_date": visit.first_day.isoformat(),
                "units": visit.mean.units,
                "missing": visit.missing,
                "mean": visit.mean.value,
                "interval": visit.mean.interval,
                "models": sorted(visit.models),
                **Makeup.of(visit.units).to_record(self.series.labels),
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


def trends(
    records: Iterable[Record],
    events: Iterable[Event],
    settings_of: Callable[[str], Settings],
    today: date | None = None,
) -> list[Trend]:
    """One for each place and kind of unit, with its advice as it stands on `today`."""
    today, by_place = today or date.today(), defaultdict(list)
    for event in events:
        by_place[event.place].append(event)
    gathered = gather(records, today)
    unit = first_kind(gathered)
    return [_trend(each, by_place[each.place], settings_of(each.place), unit, today) for each in gathered]


def first_kind(gathered: Iterable[Series]) -> Kind:
    """Of those that a threshold can be for. Empty if there is none."""
    whole = (series for series in gathered if series.visits and series.kind not in ("", "board"))
    first = min(whole, key=lambda series: (series.visits[0].day, -len(series.visits[0].units)), default=None)
    return first.kind if first else ""


def _trend(series: Series, logged: Sequence[Event], settings: Settings, first: Kind, today: date) -> Trend:
    rule, unit = settings.rule, settings.threshold_unit or first
    if rule is None and settings.threshold is not None and unit:
        rule = own_rule(settings.threshold, unit)
    events = [event for event in logged if not is_in_the_future(event.day, today)]
    series = with_visits_finished(series, events, lambda visit: is_undecided(visit, rule))
    questions = series.questions + [
        f"The {event.action} of {long_day(event.day)} has not come yet, and is left out. Is its date right?"
        for event in logged
        if is_in_the_future(event.day, today)
    ]
    breaks = breaks_in(series, events)
    if series.kind == "board":
        caught, asked = catches(series, events, breaks)
        points, questions = [Point(catch.day, catch.aphids) for catch in caught], questions + asked
    else:
        caught, points = [], [Point(visit.day, visit.mean) for visit in series.visits]
    passed = [each for each in breaks if each.restarts and points and each.day < points[-1].day]
    # Picked units, and two models' counts together, would pass for a change.
    unfit = {visit.day for visit in series.visits if len(visit.models) > 1 or visit.is_picked}
    growth = fit_growth([p for p in points if p.day not in unfit and (not passed or p.day > passed[-1].day)])
    decision = decide(Situation(series, growth, events, breaks, today), rule)
    notes = list(_notes(series, passed, rule))
    return Trend(series, points, caught, breaks, growth, rule, settings.board_cm, decision, notes, questions, today)


def _notes(series: Series, passed: Sequence[Break], rule: Rule | None) -> Iterator[str]:
    plural = PLURALS[series.kind]
    if passed:
        yield f"Growth is fitted to the counts after {passed[-1].day}: {passed[-1].cause}."
    if len(models := sorted({model for visit in series.visits for model in visit.models})) > 1:
        yield f"These counts come from {len(models)} models ({', '.join(models)}). Count again with one."
    if series.missing:
        yield f"Missing, and not taken as zero: {series.missing:,} of the {plural}."
    if picked := sum(len(visit.units) if visit.is_picked else visit.left_out for visit in series.visits):
        yield f"Picked for their aphids, and so left out of growth and decisions: {picked:,} of the {plural}."
    if series.kind == "board" and models:
        yield _UNPROVEN_SPLIT
    if series.kind == "board" and len(series.visits) == 1:
        yield "New catch needs a second reading, or the day on which the board went up."
    if (
        rule
        and rule.unit == series.kind
        and (scope := "; ".join(filter(None, (rule.crop, rule.species, rule.region, rule.stage))))
    ):
        yield f"The rule is for: {scope}. {rule.note}".strip()
