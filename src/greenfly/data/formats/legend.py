"""What the pixels of masks stand for: CVAT's labelmap.txt and Roboflow's _classes.csv."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from greenfly.data.formats.raw import label_name
from greenfly.io.documents import read_text
from greenfly.io.tables import read_table

LABELMAP = "labelmap.txt"
LEGENDS = (LABELMAP, "_classes.csv")
BACKGROUND = ("background", "_background_", "__background__")
Colour = tuple[int, ...]
"""Red, green and blue."""

_LABELMAP_LINE = re.compile(r"(.+?):\s*(\d+\s*,\s*\d+\s*,\s*\d+)?\s*(:[^:]*:[^:]*)?")


@dataclass(frozen=True)
class Legend:
    by_value: dict[int, str]
    by_colour: dict[Colour, set[str]] = field(default_factory=dict)


def read_legend(file: Path) -> Legend | None:
    """None for a namesake that holds something else: other tools use both names too."""
    return _read_labelmap(file) if file.name.lower() == LABELMAP else _read_values(file)


def _read_labelmap(file: Path) -> Legend | None:
    """Lines of `name:red,green,blue:parts:actions`."""
    lines = [line for line in map(str.strip, read_text(file).splitlines()) if line and not line.startswith("#")]
    if not any(map(_LABELMAP_LINE.fullmatch, lines)):
        return None
    names: list[str] = []
    by_colour: dict[Colour, set[str]] = {}
    for line in lines:
        if not (entry := _LABELMAP_LINE.fullmatch(line)):
            raise ValueError(f"{line!r:.40} is not like `aphid:250,50,83::`")
        names.append(label_name(entry[1]))
        if entry[2]:
            by_colour.setdefault(tuple(map(int, entry[2].split(","))), set()).add(names[-1])
    return Legend(dict(enumerate(names, 0 if set(names) & set(BACKGROUND) else 1)), by_colour)


def _read_values(file: Path) -> Legend | None:
    table = read_table(file, lambda columns: "pixel value" in columns and "class" in columns)
    if table is None:
        return None
    return Legend({int(row["pixel value"]): label_name(row["class"]) for row in table.rows.values()})
