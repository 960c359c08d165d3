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
    training: str = ""
    data: tuple[Credit, ...] = ()
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    """Figures by the name of the photos that they were measured on."""
    known_failures: tuple[str, ...] = ()
