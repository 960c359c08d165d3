"""Label Studio's JSON and JSON-MIN: a list of tasks, with coordinates in per cent of the upright photo."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from greenfly.data.class_names import label_name
from greenfly.data.formats.base import LabelFile, RawLabels, turned_reach
from greenfly.images.find import PHOTO_SUFFIXES
from greenfly.io.numbers import parse_number

Record = dict[str, Any]

_SHAPE_KEYS = ("x", "y", "width", "height", "radiusX", "radiusY", "rotation", "points")
_NOT_READ = {"rle": "brush strokes", "imageDataURL": "brush strokes", "vertices": "paths", "sequence": "video tracks"}


@dataclass
class _Annotation:
    """One person's work on one photo."""

    photo: str
    regions: list[Record]
    rank: tuple[bool, str]
    """Whether it is the ground truth, and when it was saved."""


@dataclass
class _Shape:
    region: Record
    labels: list[str] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)


def read(file: LabelFile) -> list[RawLabels]:
    tasks: dict[object, list[_Annotation]] = {}
    for position, record in enumerate(file.any_json if isinstance(file.any_json, list) else [file.json]):
        for annotation in _annotations(record) if isinstance(record, dict) else ():
            tasks.setdefault((str(record.get("id", position)), annotation.photo), []).append(annotation)
    photos = []
    for annotations in tasks.values():
        chosen = max(reversed(annotations), key=lambda each: each.rank)
        raw = RawLabels(file.path, chosen.photo, named_after_photo=False, in_fractions=True, frame="upright")
        if len(annotations) > 1:
            which = "ground truth" if chosen.rank[0] else "latest"
            raw.report("duplicated", f"it has {len(annotations)} annotations; the {which} is used.")
        photos.append((raw, _shapes(chosen.regions)))
    has_names = any(shape.labels or shape.choices for _, shapes in photos for shape in shapes)
    for raw, shapes in photos:
        for shape in shapes:
            if names := shape.labels or shape.choices:
                if len(names) > 1:
                    raw.report("duplicated", f"one shape is labelled {' and '.join(names)}; the first is used.")
                _add_shape(raw, label_name(names[0]), shape.region, file)
            elif has_names:
                raw.report("unnamed", "one shape has no label, and is left out.")
            else:
                _add_shape(raw, raw.class_name(0, file.classes()), shape.region, file)
    return [raw for raw, _ in photos]


def _annotations(record: Record) -> Iterator[_Annotation]:
    """None for a task that was skipped or never opened: such a photo is unlabelled, not clean."""
    if isinstance(record.get("data"), dict):
        for each in record.get("annotations") or record.get("completions") or ():
            if not (each.get("was_cancelled") or each.get("skipped")):
                results = each["result"] or ()
                ids = {result.get("id") for result in results} - {None}
                # A keypoint within another region is a part of that insect, such as its head.
                parts = {one["id"] for one in results if one.get("parentID") in ids and "keypoint" in one["type"]}
                regions = [{**one, **one.get("value", {})} for one in results if one.get("id") not in parts]
                yield _Annotation(_photo_name(record["data"]), regions, _rank(each))
    else:  # JSON-MIN: a record for each annotation, with the regions under names that the project chose
        listed = (entry for value in record.values() if isinstance(value, list) for entry in value)
        regions = [entry for entry in listed if isinstance(entry, dict) and "original_width" in entry]
        if regions or (record.get("annotation_id") and "annotator" in record):
            yield _Annotation(_photo_name(record), regions, _rank(record))


def _rank(annotation: Record) -> tuple[bool, str]:
    return bool(annotation.get("ground_truth")), str(annotation.get("updated_at") or annotation.get("created_at") or "")


def _photo_name(fields: Record) -> str:
    """From /data/upload/1/leaf.jpg, /data/local-files/?d=plot3/leaf.jpg or a signed address."""
    names = []
    for text in (value.strip() for value in fields.values() if isinstance(value, str)):
        is_address = text.startswith(("/", "http"))
        parts = urlsplit(text if is_address else "")
        paths = [unquote(parts.path), *(value for _, value in parse_qsl(parts.query.replace("+", "%2B"))), text]
        if path := next((path for path in paths if path.lower().endswith(tuple(PHOTO_SUFFIXES))), None):
            names.append((path, "/" in text))
    # A bare file name beside an address is only a note about it.
    paths = list(dict.fromkeys([path for path, has_folder in names if has_folder] or [path for path, _ in names]))
    if len(paths) != 1:
        raise ValueError(f"a task names {len(paths)} photos. Export a project with one photo in each task")
    return paths[0]


def _shapes(regions: list[Record]) -> list[_Shape]:
    """A shape is repeated for each thing that is said of it, and JSON-MIN drops the id that joins them."""
    shapes: dict[str, _Shape] = {}
    for region in regions:
        if kind := next((kind for key, kind in _NOT_READ.items() if key in region), None):
            raise ValueError(f"it holds {kind}, which are not read. Use rectangles, ellipses, polygons or keypoints")
        if "x" in region or "points" in region:
            shape = shapes.setdefault(repr([region.get(key) for key in _SHAPE_KEYS]), _Shape(region))
            names = [name for key, listed in region.items() if key.endswith("labels") for name in listed]
            shape.labels = list(dict.fromkeys([*shape.labels, *names]))
            shape.choices += [*region.get("choices", ()), *(path[-1] for path in region.get("taxonomy", ()))]
    return list(shapes.values())


def _add_shape(raw: RawLabels, name: str, region: Record, file: LabelFile) -> None:
    def fractions(*keys: str) -> list[float]:
        return [parse_number(region[key]) / 100 for key in keys]

    size = file.stated_size(region.get("original_width"), region.get("original_height"))
    raw.size = raw.size or size
    if (degrees := parse_number(region.get("rotation") or 0)) and size is None:
        raise ValueError("a turned shape lacks `original_width` and `original_height`. Export it again")
    # Turning is in pixels, and per cent across are not per cent down.
    width, height = size or (1, 1)
    if "points" in region:
        vertices = [(parse_number(x) / 100, parse_number(y) / 100) for x, y in region["points"]]
        raw.add_outline(name, [x for x, _ in vertices], [y for _, y in vertices])
    elif "radiusX" in region:
        x, y, a, b = fractions("x", "y", "radiusX", "radiusY")
        across, down = turned_reach(a * width, b * height, degrees, ellipse=True)
        raw.add_outline(name, (x - across / width, x + across / width), (y - down / height, y + down / height))
    elif "height" in region:  # turned clockwise about its first corner
        x, y, a, b = fractions("x", "y", "width", "height")
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        steps = [(u * width, v * height) for u in (0, a) for v in (0, b)]
        xs = [x + (u * cos - v * sin) / width for u, v in steps]
        raw.add_outline(name, xs, [y + (u * sin + v * cos) / height for u, v in steps])
    else:
        x, y = fractions("x", "y")
        raw.points.append((name, x, y))
