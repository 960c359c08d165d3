"""The markers that ImageJ's Cell Counter saves: one XML file a photo, in pixels whatever the photo's scale."""

import re
from xml.etree.ElementTree import Element

from greenfly.data.class_names import label_name
from greenfly.data.formats.base import LabelFile, RawLabels
from greenfly.io.numbers import parse_number, parse_optional_number
from greenfly.io.text import tidy_name

_FILE_PREFIX = "CellCounter_"
_UNNAMED = re.compile(r"(type \d+)?", re.IGNORECASE)


def read(file: LabelFile) -> list[RawLabels]:
    if (root := file.xml).tag != "CellCounter_Marker_File":
        return []
    photo = root.findtext("Image_Properties/Image_Filename", "").strip().removeprefix("Counter Window - ")
    stem = file.path.stem.removeprefix(_FILE_PREFIX)
    raw = RawLabels(file.path, photo or stem, named_after_photo=stem == file.path.stem)
    for kind in root.iterfind("Marker_Data/Marker_Type"):
        if markers := kind.findall("Marker"):
            name = _name_of(kind, raw, file)
            raw.points += [(name, *_position(marker, file)) for marker in markers]
    return [raw]


def _name_of(kind: Element, raw: RawLabels, file: LabelFile) -> str:
    if _UNNAMED.fullmatch(name := tidy_name(kind.findtext("Name", ""))):
        return raw.class_name(int(parse_number(kind.findtext("Type"))) - 1, file.classes())
    return label_name(name)


def _position(marker: Element, file: LabelFile) -> tuple[float, float]:
    if (parse_optional_number(marker.findtext("MarkerZ")) or 0) > 1:
        raise ValueError("it marks later slices of a stack. Save each slice as a photo, and mark those")
    return file.number(marker.findtext("MarkerX")), file.number(marker.findtext("MarkerY"))
