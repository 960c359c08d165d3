"""What trends are made from. Records add up to units, a day's units to a visit, and a place's visits to a series.

A treatment, a new board or another model breaks a series: earlier counts are then no guide to later ones.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

from greenfly.monitor.means import Mean

Kind = Literal["", "leaf", "plant", "stem", "board"]
"""What a count is of. Empty for a photo that shows no whole unit."""
Action = Literal["spray", "biocontrol", "new board", "mummy check"]

PLURALS = {"": "photos", "leaf": "leaves", "plant": "plants", "stem": "stems", "board": "boards"}
UNTREATED = frozenset({"", "control", "untreated", "none", "no", "check", "-"})
RANGE_DEVIATIONS = 1.645
"""A count's range reaches this many standard deviations each way."""


class Record(NamedTuple):
    """One photo, or one count made by eye."""

    day: date
    place: str
    count: float | None  # type: ignore[assignment]
    """Live aphids. None is missing data."""
    kind: Kind = ""
    unit: str = ""
    """Records of one day that share this name are parts of one leaf, plant or board."""
    treatment: str = ""
    model: str = ""
    """Empty where a person counted, or checked the whole count."""
    error: float = 0.0
    """The standard deviation of the model's error."""
    insects: float | None = None
    """Of all kinds, aphids included."""
    picked: bool = False
    """Whether the unit was chosen because it was infested."""
    by_label: Mapping[str, float] | None = None
    """A count for each label that was looked for, zeros too. Those that are kinds of aphid are also in `count`."""


class Event(NamedTuple):
    """Counts on the day of a spray, a release or a new board are taken to come before it."""

    day: date
    place: str
    action: Action
    unit: str = ""
    """Which board is new. Empty for all of the place's."""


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

    @cached_property
    def labels(self) -> list[str]:
        units = (unit for visit in self.visits for unit in visit.units)
        return list(dict.fromkeys(label for unit in units for label in unit.by_label or ()))


class Break(NamedTuple):
    """It lies after the counts of `day`."""

    day: date
    cause: str
    is_treatment: bool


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


def breaks_in(series: Series, events: Sequence[Event]) -> list[Break]:
    """`events` are the place's own."""
    is_control = bool(series.arm) and series.arm.casefold() in UNTREATED  # beside treated plots of the same place
    treatments = () if is_control else ("spray", "biocontrol")
    found = [
        Break(event.day, event.action, event.action != "new board")
        for event in events
        if event.action in treatments or (event.action == "new board" and series.kind == "board")
    ]
    return sorted({*found, *_changes(series, found)})


def noun(kind: Kind, count: float = 1) -> str:
    return (kind or "photo") if count == 1 else PLURALS[kind]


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

    each = [part.by_label or {} for part in parts]
    return parts[0]._replace(
        by_label={label: sum(own[label] for own in each) for label in each[0] if all(label in own for own in each)},
        count=total([part.count for part in parts]),
        insects=total([part.insects for part in parts]),
        model=" ".join(sorted({part.model for part in parts} - {""})),
        error=math.hypot(*(part.error for part in parts)),
        picked=any(part.picked for part in parts),
    )


def _changes(series: Series, known: Sequence[Break]) -> Iterator[Break]:
    models: frozenset[str] = frozenset()
    for visit in series.visits:
        if models and visit.models and visit.models != models:
            yield Break(visit.day - timedelta(1), "another model", False)
        models = visit.models or models
    for before, after in pairwise(series.visits):
        is_new = {name.casefold() for name in after.treatments - before.treatments} - UNTREATED
        if is_new and not any(each.is_treatment and before.day <= each.day < after.day for each in known):
            yield Break(after.day - timedelta(1), "new treatment", True)
