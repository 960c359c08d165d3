"""How well a treatment worked, against an untreated control."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import takewhile
from typing import Any, NamedTuple

from greenfly.core.student import t_value
from greenfly.monitor.means import Interval, Mean
from greenfly.monitor.records import UNTREATED, Event, Kind, Series, Visit


def abbott(treated_mortality: float, control_mortality: float) -> float | None:
    """Corrected mortality. None where it is undefined."""
    return (treated_mortality - control_mortality) / (1 - control_mortality) if control_mortality < 1 else None


def henderson_tilton(treated: tuple[float, float], control: tuple[float, float]) -> float | None:
    """From the counts before and after. None where it is undefined."""
    return abbott(1 - treated[1] / treated[0], 1 - control[1] / control[0]) if treated[0] and control[0] else None


class Efficacy(NamedTuple):
    value: float | None
    interval: Interval | None

    @classmethod
    def of(cls, value: float | None, means: Sequence[Mean]) -> "Efficacy":
        """`means` are the samples behind it, the treated one after treatment first."""
        if value is None or min(mean.units for mean in means) < 2:
            return cls(value, None)
        variance = sum(mean.log_variance for mean in means)
        freedom = variance**2 / sum(mean.log_variance**2 / (mean.units - 1) for mean in means)  # Welch's
        factor = math.exp(t_value(freedom) * math.sqrt(variance))
        if means[0].value:
            return cls(value, (1 - (1 - value) * factor, 1 - (1 - value) / factor))
        return cls(value, None)


class TreatmentEffect(NamedTuple):
    """One treatment against the control, on one day."""

    treatment: str
    control: str
    kind: Kind
    before: date | None
    after: date
    abbott: Efficacy
    henderson_tilton: Efficacy
    note: str

    def to_record(self) -> dict[str, Any]:
        days = {"before": self.before and self.before.isoformat(), "after": self.after.isoformat()}
        return self._asdict() | days | {name: getattr(self, name)._asdict() for name in ("abbott", "henderson_tilton")}


Arm = dict[date, list[Visit]]
"""A treatment's visits on each day, one for each place."""


def treatment_effects(series: Sequence[Series], events: Sequence[Event]) -> Iterator[TreatmentEffect]:
    """Each treatment against the one called control or untreated, on each day after it on which both were counted."""
    arms: dict[tuple[Kind, str], Arm] = defaultdict(lambda: defaultdict(list))
    places: dict[tuple[Kind, str], set[str]] = defaultdict(set)
    for each in series:
        # A plot's counts from before it was treated may not name its treatment.
        named = {name for visit in each.visits for name in visit.treatments} - {""}
        named = {name for name in named if name.casefold() not in UNTREATED} or named
        if each.kind != "board" and len(named) == 1:
            key = (each.kind, named.pop())
            places[key].add(each.place)
            for visit in each.visits:
                if not visit.is_picked:
                    arms[key][visit.day].append(visit)
    for (kind, name), arm in sorted(arms.items()):
        control = next((other for own, other in sorted(arms) if own == kind and other.casefold() in UNTREATED), None)
        if control and name.casefold() not in UNTREATED:
            sprays = [e.day for e in events if e.place in places[kind, name] and e.action in ("spray", "biocontrol")]
            yield from _compared(name, control, kind, arm, arms[kind, control], min(sprays, default=None))


def _compared(
    name: str, other: str, kind: Kind, treated: Arm, control: Arm, sprayed: date | None
) -> Iterator[TreatmentEffect]:
    days = sorted(treated.keys() & control.keys())
    unnamed = list(takewhile(lambda day: all(name not in visit.treatments for visit in treated[day]), days))
    first = days[:1] if len(days) > 1 else []
    earlier = [day for day in days if day <= sprayed] if sprayed else unnamed or first
    before = earlier[-1] if earlier else None
    for after in days[len(earlier) :]:
        visits = [arm[day] for day in filter(None, (after, before)) for arm in (treated, control)]
        has_plots = min(map(len, visits)) > 1
        means = [_mean(own, has_plots) for own in visits]
        values = [mean.value for mean in means]
        notes = [] if has_plots else ["One plot each: the interval does not hold the difference between plots."]
        if len({model for own in visits for visit in own for model in visit.models}) > 1:
            notes.append("Counted by different models.")
        corrected = henderson_tilton((values[2], values[0]), (values[3], values[1])) if before else None
        simple = Efficacy.of(henderson_tilton((1, values[0]), (1, values[1])), means[:2])  # Abbott's: equal starts.
        yield TreatmentEffect(name, other, kind, before, after, simple, Efficacy.of(corrected, means), " ".join(notes))


def _mean(visits: Sequence[Visit], over_plots: bool) -> Mean:
    if over_plots:
        return Mean.of([visit.mean.value for visit in visits], sum(len(visit.units) for visit in visits) / len(visits))
    return Mean.of([unit.count or 0 for visit in visits for unit in visit.units])
