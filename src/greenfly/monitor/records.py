"""What trends are made from: counts, and things that were done."""

from datetime import date
from typing import Literal, NamedTuple

Kind = Literal["", "leaf", "plant", "stem", "board"]
"""What a count is of. Empty for a photo that shows no whole unit."""
PLURALS = {"": "photos", "leaf": "leaves", "plant": "plants", "stem": "stems", "board": "boards"}
Action = Literal["spray", "biocontrol", "new board", "mummy check"]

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


class Event(NamedTuple):
    """Counts on the day of a spray, a release or a new board are taken to come before it."""

    day: date
    place: str
    action: Action
    unit: str = ""
    """Which board is new. Empty for all of the place's."""


def noun(kind: Kind, count: float = 1) -> str:
    return (kind or "photo") if count == 1 else PLURALS[kind]
