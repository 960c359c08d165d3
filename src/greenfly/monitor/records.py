"""What trends are made from. Records add up to units, units to a visit, and a place's visits to a series."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import chain
from typing import Literal, NamedTuple

from greenfly.monitor.means import Mean

Kind = Literal["", "leaf", "plant", "stem", "board"]
"""What a count is of. Empty for a photo that shows no whole unit."""
Action = Literal["spray", "biocontrol", "new board", "mummy check"]

PLURALS = {"": "photos", "leaf": "leaves", "plant": "plants", "stem": "stems", "board": "boards"}
UNTREATED = frozenset({"", "control", "untreated", "none", "no", "check", "-"})
OPEN_DAYS = 2
"""A visit can be finished for so many days after its first."""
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
    """Its last."""
    units: list[Record]
    """One record for each unit that has a count."""
    missing: int
    left_out: int
    """Units that were picked for their aphids, beside others that were not."""
    first_day: date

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
    last_day: date | None
    """Of any record that is not set aside, even a missing one."""
    set_aside: list[Record] = field(default_factory=list)
    """Records with an odd date or tag, which may belong here."""
    questions: list[str] = field(default_factory=list)

    @cached_property
    def labels(self) -> list[str]:
        counted = (unit.by_label for visit in self.visits for unit in visit.units if unit.by_label)
        return list(dict.fromkeys(chain.from_iterable(counted)))


class Break(NamedTuple):
    """It lies after the counts of `day`."""

    day: date
    cause: str
    is_treatment: bool

    @property
    def restarts(self) -> bool:
        """Whether earlier counts are no guide to later ones. Releases act slowly, and any board catches alike."""
        return self.cause not in ("biocontrol", "new board")


def noun(kind: Kind, count: float = 1) -> str:
    return (kind or "photo") if count == 1 else PLURALS[kind]
