"""Labels as a file states them, before they meet their photo."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from greenfly.core.sample import Fault

Frame = Literal["upright", "stored"]
"""Whether a tool showed a photo turned by its EXIF orientation, or as its pixels are stored."""
Corners = tuple[float, float, float, float]


@dataclass
class RawLabels:
    """What one file says about one photo."""

    file: Path
    photo: str = ""
    """The photo's name or path, where the file states one."""
    named_after_photo: bool = True
    size: tuple[float, float] | None = None
    in_fractions: bool = False
    """Coordinates run from 0 to 1 across the photo."""
    frame: Frame | None = None
    """Set where the tool always uses the same one."""
    predicted: bool | None = None
    """Set where the file says whether a model made these labels, or a person approved them."""
    looked_for: Sequence[str] = ()
    boxes: list[tuple[str, Corners]] = field(default_factory=list)
    points: list[tuple[str, float, float]] = field(default_factory=list)
    mask_labels: dict[int, str] | None = None
    """For a mask, the label of each pixel value in it."""
    faults: list[Fault] = field(default_factory=list)

    def add_outline(self, name: str, xs: Sequence[float], ys: Sequence[float]) -> None:
        """Add the box around some vertices, such as two opposite corners."""
        self.boxes.append((name, (min(xs), min(ys), max(xs), max(ys))))

    def report(self, kind: str, message: str) -> None:
        subject = "" if self.named_after_photo else f"{self.photo}: "
        self.faults.append(Fault(self.file, kind, subject + message))
