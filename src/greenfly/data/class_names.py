"""The names of classes. Numbered ones take theirs from the nearest data.yaml, classes.txt or legend of masks.

The legends are CVAT's labelmap.txt and Roboflow's _classes.csv.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unicodedata import normalize

from greenfly.data.layout import CLASS_LIST, CLASS_LISTS, LABELMAP, LEGENDS, YAML_SUFFIXES, Layout
from greenfly.errors import GreenflyError
from greenfly.io.documents import read_text, read_yaml, reading
from greenfly.io.tables import read_table
from greenfly.io.text import tidy_name

BACKGROUND = ("background", "_background_", "__background__")
Colour = tuple[int, ...]
"""Red, green and blue."""

_LABELMAP_LINE = re.compile(r"(.+?):\s*(\d+\s*,\s*\d+\s*,\s*\d+)?\s*(:[^:]*:[^:]*)?")
# LabelImg starts every classes.txt with these, unless its user removes them.
_LABELIMG_EXAMPLES = ("dog", "person", "cat", "tv", "car", "meatballs", "marinara sauce")
_LABELIMG_EXAMPLE_COUNT = 15
_ADVICE = "Correct it, or move it away."


def label_name(value: object) -> str:
    """`Aphid`, `aphid ` and the same in full-width letters are one class."""
    if not isinstance(value, str | int) or not (name := tidy_name(normalize("NFKC", str(value)).lower())):
        raise ValueError("a label has no name")
    return name


def encode_class_list(labels: Sequence[str]) -> tuple[str, bytes]:
    return CLASS_LIST, "".join(f"{label}\n" for label in labels).encode()


@dataclass(frozen=True)
class Legend:
    by_value: dict[int, str]
    by_colour: dict[Colour, set[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class ClassNames:
    file: Path | None
    names: dict[int, str]
    looked_for: tuple[str, ...] = ()
    has_keypoints: bool = False
    legend: Legend | None = None
    """Set where the numbers are a mask's own pixel values."""
    colours_met: dict[str, tuple[Colour, Path]] = field(default_factory=dict)
    """The colour that each class has had in the masks read so far, and where."""


class ClassLists:
    """Each folder takes the list in it, or else that of the folder above."""

    def __init__(self, layout: Layout) -> None:
        self._files: dict[Path, list[Path]] = {}
        for file in layout.settings:
            if file.name.lower() in (*CLASS_LISTS, *LEGENDS) or file.suffix.lower() in YAML_SUFFIXES:
                self._files.setdefault(layout.folder_ruled_by(file), []).append(file)
        self._found: dict[tuple[Path, bool], ClassNames] = {}

    def for_folder(self, folder: Path, *, legends: bool = False) -> ClassNames:
        """`legends` lets those of masks serve too, and first. They number the background, which YOLO does not."""
        if (key := (folder, legends)) not in self._found:
            files = self._files.get(folder, ())
            lists = [names for file in files if legends and (names := _read_legend(file))]
            if lists := lists or [names for file in files if (names := _read_list(file))]:
                self._found[key] = _fullest(lists)
            elif folder.name:
                self._found[key] = self.for_folder(folder.parent, legends=legends)
            else:
                self._found[key] = ClassNames(None, {})
        return self._found[key]


def read_description(file: Path) -> dict[str, Any]:
    """The settings of a YOLO data.yaml; none for any other YAML file."""
    with reading(file, _ADVICE):
        settings = read_yaml(file)
    return settings if isinstance(settings, dict) and settings.keys() & {"names", "train", "test"} else {}


def _read_legend(file: Path) -> ClassNames | None:
    """None too for a namesake that holds something else: other tools use both names."""
    if file.name.lower() not in LEGENDS:
        return None
    with reading(file, _ADVICE):
        legend = _read_labelmap(file) if file.name.lower() == LABELMAP else _read_values(file)
    if legend is None:
        return None
    looked_for = tuple(name for name in legend.by_value.values() if name not in BACKGROUND)
    return ClassNames(file, legend.by_value, looked_for, legend=legend)


def _read_list(file: Path) -> ClassNames | None:
    if file.name.lower() in LEGENDS:
        return None
    with reading(file, _ADVICE):
        if file.suffix.lower() in YAML_SUFFIXES:
            settings = read_description(file)
        else:
            settings = {"names": read_text(file).strip().splitlines()}
        if not (listed := settings.get("names")):
            return None
        if isinstance(listed, str):
            raise ValueError("`names` is not a list")
        numbered = listed.items() if isinstance(listed, dict) else enumerate(listed)
        names = {int(index): label_name(name) for index, name in numbered}
    ordered = tuple(names.values())
    if ordered[: len(_LABELIMG_EXAMPLES)] == _LABELIMG_EXAMPLES:
        ordered = ordered[_LABELIMG_EXAMPLE_COUNT:]
    return ClassNames(file, names, ordered, "kpt_shape" in settings)


def _fullest(lists: list[ClassNames]) -> ClassNames:
    fullest = max(lists, key=lambda names: (len(names.names), names.has_keypoints))
    for other in lists:
        if not other.names.items() <= fullest.names.items():
            raise GreenflyError(f"{other.file}: it numbers the classes unlike {fullest.file}. Remove the wrong one.")
    return fullest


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
