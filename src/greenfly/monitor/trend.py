"""Each place's trend, for `greenfly trend` and the app alike."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from statistics import fmean
from typing import Any, NamedTuple, get_args

from greenfly.monitor.makeup import Makeup
from greenfly.monitor.means import Growth, Mean, Point, aphid_days, fit_growth, mean_if_known
from greenfly.monitor.records import PLURALS, Break, Event, Kind, Record, Series, Visit, breaks_in, gather, noun
from greenfly.monitor.rules import Decision, Rule, decide, own_rule
from greenfly.monitor.sampling import POTATO, PRECISION, fit_taylor

BOARD_CM = (15.0, 10.0)
_UNPROVEN_SPLIT = "On boards the model's split between aphids and other insects is unproven. Trust all insects more."


class Settings(NamedTuple):
    rule: Rule | None = None
    threshold: float | None = None
    """The user's own, in aphids a unit. Where there is no rule, it serves the kind that is counted most."""
    board_cm: tuple[float, float] = BOARD_CM


class Catch(NamedTuple):
    """New catch a board and day, up to `day`."""

    day: date
    aphids: Mean
    insects: float | None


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
        return (self.today - self.series.visits[-1].day).days if self.series.visits else None

    @property
    def urgency(self) -> float:
        """Higher is more urgent. The whole part is the action's; the rest grows with the level."""
        actions = get_args(Decision.__annotations__["action"])
        level = self.points[-1].mean.value if self.points else 0
        return len(actions) - 1 - actions.index(self.decision.action) + level / (level + (self.threshold or 10))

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
            "days_to_threshold": self.days_to_threshold,
            "decision": self.decision._asdict(),
            "advice": self.decision.advice,
            "next_step": self.decision.next_step,
            "urgency": self.urgency,
            "age_days": self.age_days,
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
    """One for each place and kind of unit."""
    by_place = defaultdict(list)
    for event in events:
        by_place[event.place].append(event)
    gathered, units = gather(records), defaultdict[str, Counter[Kind]](Counter)
    for series in gathered:
        if series.kind not in ("", "board"):
            units[series.place][series.kind] += sum(len(visit.units) for visit in series.visits)
    return [
        _trend(each, by_place[each.place], settings_of(each.place), units[each.place], today or date.today())
        for each in gathered
    ]


def _trend(series: Series, events: Sequence[Event], settings: Settings, units: Counter[Kind], today: date) -> Trend:
    breaks, rule = breaks_in(series, events), settings.rule
    if rule is None and settings.threshold is not None and units:
        rule = own_rule(settings.threshold, units.most_common(1)[0][0])  # One number cannot suit leaves and plants.
    if series.kind == "board":
        caught, questions = _catches(series, events, breaks)
        points = [Point(catch.day, catch.aphids) for catch in caught]
    else:
        caught, questions, points = [], [], [Point(visit.day, visit.mean) for visit in series.visits]
    passed = [each for each in breaks if points and each.day < points[-1].day]
    # Picked units, and two models' counts together, would pass for a change.
    unfit = {visit.day for visit in series.visits if len(visit.models) > 1 or visit.is_picked}
    growth = fit_growth([p for p in points if p.day not in unfit and (not passed or p.day > passed[-1].day)])
    decision = decide(series, rule, growth, events, breaks)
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


def _catches(series: Series, events: Sequence[Event], breaks: Sequence[Break]) -> tuple[list[Catch], list[str]]:
    """A board keeps what it has caught, so a catch is the rise between two readings. A fall gives a question."""
    last: dict[str, Record] = {}
    found, questions = [], []
    for visit in series.visits:
        pairs = []
        for name, now in _readings(visit).items():
            before, last[name] = last.get(name), now
            hung = [e.day for e in events if e.action == "new board" and e.unit in ("", name) and e.day < now.day]
            if hung and (before is None or max(hung) >= before.day):
                before = Record(max(hung), now.place, 0, insects=0)
            if before is None or (before.model and now.model and before.model != now.model):
                continue
            if fall := _fall(before, now):
                questions.append(
                    f"{f'Board {name}' if name else 'The board'} fell {fall} between {before.day} and {now.day}. "
                    "Was it replaced? If so, log a new board; if not, check the two counts."
                )
            elif not any(each.is_treatment and before.day < each.day < now.day for each in breaks):
                pairs.append((before, now))
        if pairs:
            found.append(_catch(visit.day, pairs))
    return found, questions


def _readings(visit: Visit) -> dict[str, Record]:
    """Boards without names cannot be told apart, so they are followed by their mean."""
    boards: dict[str, list[Record]] = defaultdict(list)
    for unit in visit.units:
        boards[unit.unit].append(unit)
    return {
        name: own[0]._replace(
            count=fmean(unit.count or 0 for unit in own), insects=mean_if_known([unit.insects for unit in own])
        )
        for name, own in boards.items()
    }


def _fall(before: Record, now: Record) -> str:
    for earlier, later, what in ((before.insects, now.insects, "insects"), (before.count, now.count, "aphids")):
        if earlier is not None and later is not None and later < earlier:
            return f"from {earlier:g} to {later:g} {what}"
    return ""


def _catch(day: date, pairs: Sequence[tuple[Record, Record]]) -> Catch:
    aphids, insects, spans = [], list[float | None](), []
    for before, now in pairs:
        spans.append((now.day - before.day).days)
        aphids.append(((now.count or 0) - (before.count or 0)) / spans[-1])
        insects.append(
            None if now.insects is None or before.insects is None else (now.insects - before.insects) / spans[-1]
        )
    return Catch(day, Mean.of(aphids, fmean(spans)), mean_if_known(insects))
