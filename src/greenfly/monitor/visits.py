"""Records gathered into units, and units into visits: one place and kind on one day."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from greenfly.monitor.intervals import Mean
from greenfly.monitor.records import Kind, Record


@dataclass(frozen=True, eq=False)
class Visit:
    day: date
    units: list[Record]
    """One record for each unit that has a count."""
    missing: int
    left_out: int
    """Units that were picked for their aphids, beside others that were not."""

    @cached_property
    def mean(self) -> Mean:
        return Mean.of([unit.count or 0 for unit in self.units])

    @cached_property
    def models(self) -> frozenset[str]:
        return frozenset(model for models in {unit.model for unit in self.units} for model in models.split())

    @cached_property
    def treatments(self) -> frozenset[str]:
        return frozenset({unit.treatment for unit in self.units})

    @property
    def is_picked(self) -> bool:
        return self.units[0].picked


@dataclass(frozen=True, eq=False)
class Series:
    place: str
    kind: Kind
    arm: str
    """The treatment, for a place that has several side by side."""
    visits: list[Visit]
    """In order. Days on which every count is missing are not among them."""
    missing: int
    last_day: date
    """Of any record, even a missing one."""


def gather(records: Iterable[Record]) -> list[Series]:
    days: dict[tuple[str, Kind], dict[date, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        days[record.place, record.kind][record.day].append(record)
    series = []
    for (place, kind), by_day in sorted(days.items()):
        arms = [{record.treatment for record in own} for own in by_day.values()]
        if all(len(own) == 1 for own in arms):
            series.append(_series(place, kind, "", by_day))
            continue
        for arm in sorted(set().union(*arms)):
            own = {day: [record for record in each if record.treatment == arm] for day, each in by_day.items()}
            series.append(_series(place, kind, arm, own))
    return series


def _series(place: str, kind: Kind, arm: str, by_day: dict[date, list[Record]]) -> Series:
    visits = [_visit(day, by_day[day]) for day in sorted(by_day) if by_day[day]]
    missing = sum(visit.missing for visit in visits)
    return Series(place, kind, arm, [visit for visit in visits if visit.units], missing, visits[-1].day)


def _visit(day: date, records: Sequence[Record]) -> Visit:
    units = [record for record in records if not record.unit]
    if len(units) < len(records):
        parts: dict[str, list[Record]] = defaultdict(list)
        for record in records:
            if record.unit:
                parts[record.unit].append(record)
        units += [own[0] if len(own) == 1 else _combined(own) for own in parts.values()]
    counted = [unit for unit in units if unit.count is not None]
    fair = [unit for unit in counted if not unit.picked] or counted
    return Visit(day, fair, len(units) - len(counted), len(counted) - len(fair))


def _combined(parts: Sequence[Record]) -> Record:
    """A unit with a part missing is missing."""

    def total(values: list[float | None]) -> float | None:
        return None if None in values else sum(value or 0 for value in values)

    return parts[0]._replace(
        count=total([part.count for part in parts]),
        insects=total([part.insects for part in parts]),
        model=" ".join(sorted({part.model for part in parts} - {""})),
        error=math.hypot(*(part.error for part in parts)),
        picked=any(part.picked for part in parts),
    )
