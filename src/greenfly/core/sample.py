"""Photos with their true boxes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from greenfly.core.boxes import Boxes
from greenfly.errors import GreenflyError
from greenfly.io.files import file_digest

IGNORED = "?"
"""The label of a box that may or may not hold an insect. Training neither asks for a find there nor punishes one."""


@dataclass(frozen=True)
class Mask:
    """A photo's mask file: the label of each pixel value, and the EXIF orientation that turns it upright."""

    file: Path
    labels: Mapping[int, str]
    orientation: int


@dataclass(frozen=True, eq=False)
class Sample:
    """One labelled photo. No boxes means checked and clean. Size and boxes are those of the upright photo."""

    photo: Path
    width: int
    height: int
    boxes: Boxes
    metadata: Mapping[str, str] = field(default_factory=dict)
    unsought: frozenset[str] = frozenset()
    """The data set's labels that nobody looked for in this photo, so that having no box of them says nothing."""
    mask: Mask | None = None

    def relabelled(self, boxes: Boxes) -> "Sample":
        """The same photo with other boxes. Its file is read for its digest once for all such copies."""
        copy = replace(self, boxes=boxes)
        vars(copy)["digest"] = self.digest
        return copy

    @cached_property
    def digest(self) -> str:
        """Tells the photo's file from any other, whatever it is called."""
        if not (digest := file_digest(self.photo)):
            raise GreenflyError(f"{self.photo}: it cannot be read. Was it moved?")
        return digest[:12]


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
