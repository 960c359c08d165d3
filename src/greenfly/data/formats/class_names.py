"""The names of numbered classes, from the nearest data.yaml, classes.txt or legend of masks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from greenfly.data.formats.layout import CLASS_LIST, CLASS_LISTS, YAML_SUFFIXES, Layout
from greenfly.data.formats.legend import BACKGROUND, LEGENDS, Colour, Legend, read_legend
from greenfly.data.formats.raw import RawLabels, label_name
from greenfly.errors import GreenflyError
from greenfly.io.documents import MALFORMED, cause_of, read_text, read_yaml

# LabelImg starts every classes.txt with these, unless its user removes them.
_LABELIMG_EXAMPLES = ("dog", "person", "cat", "tv", "car", "meatballs", "marinara sauce")
_LABELIMG_EXAMPLE_COUNT = 15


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

    def name(self, index: int, raw: RawLabels) -> str:
        """Without a list, the first class is taken for aphids, and a fault says so."""
        if index in self.names:
            return self.names[index]
        if self.file is not None:
            raise GreenflyError(f"{raw.file}: it uses class {index}, which {self.file} does not name. Add the name.")
        if not any(fault.kind == "unnamed" for fault in raw.faults):
            raw.report("unnamed", f"its classes have no names, so the first is `aphid`. List them in a {CLASS_LIST}.")
        return f"class {index}" if index else "aphid"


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
    try:
        settings = read_yaml(file)
    except MALFORMED as error:
        raise _unreadable(file, error) from error
    return settings if isinstance(settings, dict) and settings.keys() & {"names", "train", "test"} else {}


def _read_legend(file: Path) -> ClassNames | None:
    try:
        legend = read_legend(file) if file.name.lower() in LEGENDS else None
    except MALFORMED as error:
        raise _unreadable(file, error) from error
    if legend is None:
        return None
    looked_for = tuple(name for name in legend.by_value.values() if name not in BACKGROUND)
    return ClassNames(file, legend.by_value, looked_for, legend=legend)


def _read_list(file: Path) -> ClassNames | None:
    if file.name.lower() in LEGENDS:
        return None
    try:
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
    except MALFORMED as error:
        raise _unreadable(file, error) from error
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


def _unreadable(file: Path, error: Exception) -> GreenflyError:
    return GreenflyError(f"{file}: it cannot be read ({cause_of(error)}). Correct it, or move it away.")


def encode_class_list(labels: Sequence[str]) -> tuple[str, bytes]:
    return CLASS_LIST, "".join(f"{label}\n" for label in labels).encode()
