"""CVAT for images 1.1: one XML file for many photos."""

from xml.etree.ElementTree import Element

from greenfly.data.class_names import label_name
from greenfly.data.formats.base import LabelFile, RawLabels, turned_reach
from greenfly.errors import GreenflyError
from greenfly.io.numbers import NumberReader, parse_number, parse_optional_number


def read(file: LabelFile) -> list[RawLabels]:
    if (root := file.xml).tag != "annotations":
        return []
    if root.find("track") is not None:
        raise GreenflyError(f"{file.path}: it holds video tracks. Export the task as `CVAT for images 1.1`.")
    looked_for = tuple(
        label_name(label.findtext("name"))
        for label in root.iterfind("meta/*/labels/label")
        if label.findtext("type") != "tag"
    )
    photos = []
    for image in root.findall("image"):
        size = file.stated_size(image.get("width"), image.get("height"))
        raw = RawLabels(file.path, _photo_name(image), named_after_photo=False, size=size, looked_for=looked_for)
        for shape in image:
            if shape.tag != "tag" and shape.get("outside") != "1":
                _add_shape(raw, label_name(shape.get("label")), shape, file.number)
        photos.append(raw)
    return photos


def photos_in_subset(root: Element, subset: str) -> list[str]:
    """A project states each photo's subset; a task or a job may state it once for all."""
    shared = root.findtext("meta/*/subset", "")
    images = root.findall("image")
    return [_photo_name(image) for image in images if (image.get("subset") or shared).strip().lower() == subset]


def _photo_name(image: Element) -> str:
    return "/".join(part for part in (image.get("subset"), image.attrib["name"].strip()) if part)


def _add_shape(raw: RawLabels, name: str, shape: Element, number: NumberReader) -> None:
    def numbers(*keys: str) -> list[float]:
        return [number(shape.attrib[key]) for key in keys]

    degrees = parse_optional_number(shape.get("rotation")) or 0
    match shape.tag:
        case "box":
            left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
            raw.add_rectangle(name, (left, top, right, bottom), degrees)
        case "ellipse":
            x, y, a, b = numbers("cx", "cy", "rx", "ry")
            across, down = turned_reach(a, b, degrees, ellipse=True)
            raw.add_outline(name, (x - across, x + across), (y - down, y + down))
        case "mask":
            left, top, width, height = numbers("left", "top", "width", "height")
            raw.add_outline(name, (left, left + width), (top, top + height))
        case "polygon":
            vertices = _points(shape)
            raw.add_outline(name, [x for x, _ in vertices], [y for _, y in vertices])
        case "points":
            raw.points += [(name, x, y) for x, y in _points(shape)]
        case _:
            raw.report("not a box", f"a {shape.tag} labelled {name} encloses nothing, and is left out.")


def _points(shape: Element) -> list[tuple[float, float]]:
    pairs = (pair.split(",") for pair in shape.attrib["points"].split(";") if pair.strip())
    return [(parse_number(x), parse_number(y)) for x, y in pairs]
