"""Labels as a file states them, before they meet their photo."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from greenfly.core.sample import Fault
from greenfly.io.numbers import parse_number
from greenfly.io.text import tidy_name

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


def stated_size(width: Any, height: Any) -> tuple[float, float] | None:
    """Tools that could not open a photo write nothing, or 0."""
    size = parse_number(width or 0), parse_number(height or 0)
    return size if all(size) else None


def label_name(value: object) -> str:
    """`Aphid` and `aphid ` are one class."""
    if not isinstance(value, str | int) or not (name := tidy_name(str(value).lower())):
        raise ValueError("a label has no name")
    return name
