"""What a model says about itself."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Credit:
    """One set of photos that a model learned from."""

    name: str
    photos: int
    credit: str
    terms: str


@dataclass(frozen=True)
class ModelCard:
    architecture: str
    parameters: int
    labels: tuple[str, ...]
    started_from: str = ""
    steps: int = 0
    run: str = ""
    """A fingerprint of the photos and settings, by which a repeated command knows that it is done."""
    data: tuple[Credit, ...] = ()
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    """Figures by the name of the photos that they were measured on."""
    ranges: str = ""
    """What the count ranges rest on, or why there are none."""
    known_failures: tuple[str, ...] = ()
