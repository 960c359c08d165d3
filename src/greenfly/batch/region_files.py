"""Regions that were drawn in LabelMe, CVAT or a tool that writes COCO or Pascal VOC.

The readers in data/formats keep only a shape's box and a label in small letters. A region needs its outline and name.
"""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import shapely
from shapely import affinity

from greenfly.data.layout import PhotoIndex, folded
from greenfly.errors import GreenflyError
from greenfly.io.documents import read_json, read_xml, reading
from greenfly.io.numbers import parse_number
from greenfly.io.text import tidy_name

Regions = dict[str, shapely.Geometry]
"""By name, in pixels."""
Shapes = list[tuple[str, shapely.Geometry]]

_MOST_REGIONS = 2_000
_ADVICE = "Give polygons, circles or boxes from LabelMe or CVAT, or as COCO or Pascal VOC."


class Drawn(NamedTuple):
    file: Path
    photo: str
    size: tuple[float, float]
    """Of the photo that they were drawn on; zeros if the file does not say."""
    regions: Regions


def read_regions(path: Path, photos: Sequence[Path]) -> dict[Path | None, Drawn]:
    """By photo. A file with just one photo's regions is a rig's, and serves all: its key is None."""
    below = (file for file in path.rglob("[!.]*") if file.suffix.lower() in (".json", ".xml"))
    files = sorted(below) if path.is_dir() else [path]
    drawn = [each for file in files for each in _read(file) if each.regions]
    if not drawn:
        raise GreenflyError(f"{path}: it holds no regions. {_ADVICE}")
    if not drawn[1:] and not path.is_dir():
        return {None: drawn[0]}
    full, folder = {photo.resolve(): photo for photo in photos}, path if path.is_dir() else path.parent
    root = Path(os.path.commonpath([photo.parent for photo in full]))
    index, found = PhotoIndex(root, full), dict[Path | None, Drawn]()
    for each in drawn:
        file = each.file.resolve()
        beside = file if file.is_relative_to(root) else root / each.file.relative_to(folder)
        if (photo := index.find(beside, each.photo or file.stem)) and found.setdefault(full[photo], each) != each:
            raise GreenflyError(f"{each.file}: {full[photo]} has regions in {found[full[photo]].file} too. Keep one.")
    return found


def _read(file: Path) -> list[Drawn]:
    with reading(file, _ADVICE):
        found = _in_xml(read_xml(file)) if file.suffix.lower() == ".xml" else _in_json(read_json(file))
        return [
            Drawn(file, photo or "", (parse_number(width or 0), parse_number(height or 0)), _named(shapes))
            for photo, width, height, shapes in found
        ]


def _in_json(content: dict[str, Any]) -> Iterator[tuple[str | None, Any, Any, Shapes]]:
    if "shapes" in content:
        groups = defaultdict(list)
        for number, shape in enumerate(content["shapes"]):
            group = shape.get("group_id")
            groups[shape["label"], (number,) if group is None else group].append(_labelme_shape(shape))
        joined = [(name, shapely.union_all(parts)) for (name, _), parts in groups.items()]
        yield content.get("imagePath"), content.get("imageWidth"), content.get("imageHeight"), joined
    elif "annotations" in content:
        names = {str(category["id"]): category["name"] for category in content["categories"]}
        shapes = defaultdict(list)
        for entry in content["annotations"]:
            shapes[str(entry["image_id"])].append((names[str(entry["category_id"])], _coco_shape(entry)))
        for image in content["images"]:
            yield image["file_name"], image.get("width"), image.get("height"), shapes[str(image["id"])]


def _in_xml(root: Element) -> Iterator[tuple[str | None, Any, Any, Shapes]]:
    for image in root.iterfind("image"):
        shapes = [(shape.attrib["label"], _cvat_shape(shape)) for shape in image]
        yield image.get("name"), image.get("width"), image.get("height"), shapes
    if root.tag == "annotation":
        ends = [f"bndbox/{end}" for end in ("xmin", "ymin", "xmax", "ymax")]
        shapes = [(item.findtext("name", ""), _box(map(item.findtext, ends))) for item in root.iterfind("object")]
        yield root.findtext("filename"), root.findtext("size/width"), root.findtext("size/height"), shapes


def _labelme_shape(shape: dict[str, Any]) -> shapely.Geometry:
    values, kind = [value for point in shape["points"] for value in point], shape.get("shape_type") or "polygon"
    if kind == "circle":
        x, y, *rim = map(parse_number, values)
        return _ellipse(x, y, radius := math.dist((x, y), rim), radius)
    if kind == "mask":
        raise ValueError(f"{shape['label']} is a mask")
    if kind not in ("polygon", "rectangle"):
        return shapely.Polygon()
    return _box(values) if kind == "rectangle" and len(values) == 4 else _polygon(values)


def _coco_shape(entry: dict[str, Any]) -> shapely.Geometry:
    if isinstance(outlines := entry.get("segmentation"), dict):
        raise ValueError("it holds masks")
    if outlines:
        return shapely.union_all([_polygon(outline) for outline in outlines])
    x, y, width, height = map(parse_number, entry["bbox"])
    return _turned(_box((x, y, x + width, y + height)), (entry.get("attributes") or {}).get("rotation"))


def _cvat_shape(shape: Element) -> shapely.Geometry:
    match shape.tag:
        case "polygon":
            return _polygon(shape.attrib["points"].replace(";", ",").split(","))
        case "box":
            return _turned(_box(shape.attrib[key] for key in ("xtl", "ytl", "xbr", "ybr")), shape.get("rotation"))
        case "ellipse":
            ellipse = _ellipse(*(parse_number(shape.attrib[key]) for key in ("cx", "cy", "rx", "ry")))
            return _turned(ellipse, shape.get("rotation"))
        case "mask":
            raise ValueError(f"{shape.get('label')} is a mask")
    return shapely.Polygon()


def _polygon(values: Iterable[Any]) -> shapely.Geometry:
    numbers = list(map(parse_number, values))
    return filled(list(zip(numbers[::2], numbers[1::2], strict=True)))


def filled(points: Sequence[Sequence[float]]) -> shapely.Geometry:
    """What an outline encloses. One that is drawn by hand often crosses itself."""
    return shapely.make_valid(shapely.Polygon(points), method="structure", keep_collapsed=False)


def _box(values: Iterable[Any]) -> shapely.Geometry:
    x1, y1, x2, y2 = map(parse_number, values)
    return _polygon((x1, y1, x2, y1, x2, y2, x1, y2))


def _ellipse(x: float, y: float, across: float, down: float) -> shapely.Geometry:
    return affinity.scale(shapely.Point(x, y).buffer(1, quad_segs=64), across, down)


def _turned(shape: shapely.Geometry, degrees: Any) -> shapely.Geometry:
    return affinity.rotate(shape, parse_number(degrees or 0))


def _named(shapes: Shapes) -> Regions:
    """Namesakes are numbered as they were drawn. Ground that two share goes to the smaller, so nothing counts twice."""
    shapes = [(tidy_name(str(name)) or "region", shape) for name, shape in shapes if shape.area]
    if len(shapes) > _MOST_REGIONS:
        raise ValueError(f"a photo has {len(shapes):,} regions, over the limit of {_MOST_REGIONS:,}")
    totals, seen = Counter(folded(name) for name, _ in shapes), Counter[str]()
    tree, regions = shapely.STRtree([shape for _, shape in shapes]), {}
    for index, (name, shape) in enumerate(shapes):
        seen[key := folded(name)] += 1
        name = f"{name} {seen[key]}" if totals[key] > 1 else name
        smaller = [shapes[at][1] for at in tree.query(shape) if (shapes[at][1].area, at) < (shape.area, index)]
        rest = shape.difference(shapely.union_all(smaller)) if smaller else shape
        if name in regions or rest.area < 1:
            raise ValueError(f"the region {name} is there twice, or lies wholly under others")
        regions[name] = rest
    return regions
