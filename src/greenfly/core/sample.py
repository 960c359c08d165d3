"""Photos with their true boxes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from greenfly.core.boxes import Boxes


@dataclass(frozen=True, eq=False)
class Sample:
    """One labelled photo. No boxes means checked and clean. Size and boxes are those of the upright photo."""

    photo: Path
    width: int
    height: int
    boxes: Boxes
    metadata: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Fault:
    """Something wrong in one file of a data set, which reading went past."""

    file: Path
    kind: str
    message: str


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled photos. `labels` are the names that were looked for in them, found or not."""

    root: Path
    labels: tuple[str, ...]
    samples: tuple[Sample, ...]
    faults: tuple[Fault, ...] = ()
