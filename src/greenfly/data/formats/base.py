"""What every format's reader takes and gives: a label file, and the labels as it states them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from greenfly.core.sample import Fault
from greenfly.data import LabelFrame
from greenfly.data.class_names import ClassLists, ClassNames
from greenfly.data.layout import CLASS_LIST
from greenfly.errors import GreenflyError
from greenfly.io.documents import read_json, read_xml
from greenfly.io.numbers import NumberReader

Corners = tuple[float, float, float, float]


@dataclass
class LabelFile:
    """It is parsed once, however many readers look into it."""

    path: Path
    has_photo: bool
    """Whether some photo shares its name."""
    class_lists: ClassLists
    number: NumberReader = field(default_factory=NumberReader)
    """For its coordinates in pixels."""

    @cached_property
    def xml(self) -> Element:
        return read_xml(self.path)

    @cached_property
    def any_json(self) -> Any:
        return read_json(self.path)

    @property
    def json(self) -> dict[str, Any]:
        """Empty unless it holds an object."""
        return self.any_json if isinstance(self.any_json, dict) else {}

    def classes(self, *, legends: bool = False) -> ClassNames:
        return self.class_lists.for_folder(self.path.parent, legends=legends)

    def stated_size(self, width: Any, height: Any) -> tuple[float, float] | None:
        """Tools that could not open a photo write nothing, or 0."""
        size = self.number(width or 0), self.number(height or 0)
        return size if all(size) else None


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
    frame: LabelFrame | None = None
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
        if xs and ys:
            self.boxes.append((name, (min(xs), min(ys), max(xs), max(ys))))
        else:
            self.report("empty box", f"one {name} has no coordinates, and is left out.")

    def add_rectangle(self, name: str, corners: Corners, degrees: float) -> None:
        """Add the box around a rectangle that is turned about its centre."""
        x1, y1, x2, y2 = corners
        if degrees:
            x, y = (x1 + x2) / 2, (y1 + y2) / 2
            across, down = turned_reach(abs(x2 - x), abs(y2 - y), degrees)
            x1, y1, x2, y2 = x - across, y - down, x + across, y + down
        self.add_outline(name, (x1, x2), (y1, y2))

    def class_name(self, index: int, classes: ClassNames) -> str:
        """Without a list, the first class is taken for aphids, and a fault says so."""
        if index in classes.names:
            return classes.names[index]
        if classes.file is not None:
            raise GreenflyError(
                f"{self.file}: it uses class {index}, which {classes.file} does not name. Add the name."
            )
        if not any(fault.kind == "unnamed" for fault in self.faults):
            self.report("unnamed", f"its classes have no names, so the first is `aphid`. List them in a {CLASS_LIST}.")
        return f"class {index}" if index else "aphid"

    def report(self, kind: str, message: str) -> None:
        subject = "" if self.named_after_photo else f"{self.photo}: "
        self.faults.append(Fault(self.file, kind, subject + message))


def turned_reach(a: float, b: float, degrees: float, *, ellipse: bool = False) -> tuple[float, float]:
    """How far a rectangle or an ellipse, of half-width `a` and half-height `b`, reaches across and down when turned."""
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    if ellipse:
        return math.hypot(a * cos, b * sin), math.hypot(a * sin, b * cos)
    return a * cos + b * sin, a * sin + b * cos
