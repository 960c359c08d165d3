"""Pascal VOC as LabelImg writes it: one XML file a photo, with corners as drawn and no offset of one pixel."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from greenfly.core.sample import Sample
from greenfly.data.class_names import encode_class_list, label_name
from greenfly.data.formats.base import LabelFile, RawLabels
from greenfly.io.numbers import NumberReader, parse_number, parse_optional_number
from greenfly.io.text import plain_text

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read(file: LabelFile) -> list[RawLabels]:
    if (root := file.xml).tag != "annotation":
        return []
    looked_for = file.classes(legends=True).looked_for
    raw = RawLabels(file.path, (root.findtext("filename") or "").strip(), looked_for=looked_for)
    if (size := root.find("size")) is not None:
        raw.size = file.stated_size(size.findtext("width", "").strip(), size.findtext("height", "").strip())
    if root.get("verified") == "yes":  # LabelImg's "Verify Image"
        raw.predicted = False
    for found in root.findall("object"):
        _add_object(raw, label_name(found.findtext("name")), found, file.number)
    return [raw]


def _add_object(raw: RawLabels, name: str, found: Element, number: NumberReader) -> None:
    if (turned := found.find("robndbox")) is not None:  # roLabelImg
        x, y, width, height = map(number, map(turned.findtext, ("cx", "cy", "w", "h")))
        corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        raw.add_rectangle(name, corners, math.degrees(parse_number(turned.findtext("angle"))))
    elif (box := found.find("bndbox")) is None:
        raise ValueError("an <object> has no <bndbox>")
    elif not "".join(box.itertext()).strip():
        raw.add_outline(name, (), ())
    else:
        x1, y1, x2, y2 = map(number, map(box.findtext, _CORNERS))
        by_cvat = {each.findtext("name", "").strip(): each.findtext("value") for each in found.iterfind("*/attribute")}
        raw.add_rectangle(name, (x1, y1, x2, y2), parse_optional_number(by_cvat.get("rotation")) or 0)


def encode(samples: Mapping[str, Sample], labels: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    yield encode_class_list(labels)
    for photo, sample in samples.items():
        yield f"{Path(photo).stem}.xml", encode_voc_file(photo, sample)


def encode_voc_file(photo: str, sample: Sample) -> bytes:
    root = Element("annotation")
    _add_texts(root, {"filename": photo})
    _add_texts(SubElement(root, "size"), {"width": sample.width, "height": sample.height, "depth": 3})
    _add_texts(root, {"segmented": 0})
    for label, corners in zip(sample.boxes.labels.tolist(), sample.boxes.corners.tolist(), strict=True):
        found = SubElement(root, "object")
        _add_texts(found, {"name": label, "pose": "Unspecified", "truncated": 0, "difficult": 0})
        # Rounding to whole pixels would cost an aphid of 8 px a tenth of its overlap.
        values = (f"{round(value, 3):.10g}" for value in corners)
        _add_texts(SubElement(found, "bndbox"), dict(zip(_CORNERS, values, strict=True)))
    ElementTree.indent(root, "\t")
    text: bytes = ElementTree.tostring(root, "utf-8")
    return text + b"\n"


def _add_texts(parent: Element, texts: Mapping[str, object]) -> None:
    for tag, text in texts.items():
        SubElement(parent, tag).text = plain_text(str(text))
