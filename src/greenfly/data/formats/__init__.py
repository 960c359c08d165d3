"""The label formats. To add one, write a module like `labelme.py` and give it a line in `FORMATS`.

A reader only says what its file states. Finding the photos, turning the boxes upright and checking them is shared.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from greenfly.core.sample import Sample
from greenfly.data.formats import cell_counter, coco, cvat, label_studio, labelme, masks, points, voc, yolo
from greenfly.data.formats.base import LabelFile, RawLabels


class Format(NamedTuple):
    title: str
    suffixes: tuple[str, ...]
    read: Callable[[LabelFile], list[RawLabels]]
    """Gives nothing for a file of another format, and raises ValueError for a malformed one of its own."""
    encode: Callable[[Mapping[str, Sample], Sequence[str]], Iterator[tuple[str, bytes]]] | None = None
    """From samples by photo name, and all labels, to files by name. The key then goes into `data.LabelFormat` too."""


FORMATS = {
    "voc": Format("Pascal VOC", (".xml",), voc.read, voc.encode),
    "coco": Format("COCO", (".json",), coco.read, coco.encode),
    "yolo": Format("YOLO", (".txt",), yolo.read, yolo.encode),
    "labelme": Format("LabelMe", (".json",), labelme.read),
    "cvat": Format("CVAT XML", (".xml",), cvat.read),
    "label_studio": Format("Label Studio JSON", (".json",), label_studio.read),
    "cell_counter": Format("Cell Counter XML", (".xml",), cell_counter.read),
    "masks": Format("PNG masks", (".png",), masks.read),
    "points": Format("tables of points", (".csv", ".tsv"), points.read),
}
LABEL_SUFFIXES = frozenset(suffix for each in FORMATS.values() for suffix in each.suffixes)


def read_label_file(file: LabelFile) -> list[RawLabels]:
    """By the first format that recognises it. Nothing for a file that holds something else, such as notes."""
    for each in FORMATS.values():
        if file.path.suffix.lower() in each.suffixes and (found := each.read(file)):
            return each.read(file) if file.number.must_read_again() else found
    return []
