"""LabelMe: one JSON file a photo, which the tool shows upright."""

import math

from greenfly.data.class_names import label_name
from greenfly.data.formats.base import LabelFile, RawLabels


def read(file: LabelFile) -> list[RawLabels]:
    if "shapes" not in (content := file.json):
        return []
    size = file.stated_size(content.get("imageWidth"), content.get("imageHeight"))
    raw = RawLabels(file.path, (content.get("imagePath") or "").strip(), size=size, frame="upright")
    # Polygons that share a label and a group are the visible parts of one object.
    parts: dict[tuple[str, object], list[tuple[float, float]]] = {}
    for shape in content["shapes"]:
        name, kind = label_name(shape["label"]), shape.get("shape_type") or "polygon"
        points = [(file.number(x), file.number(y)) for x, y in shape["points"]]
        xs, ys = [x for x, _ in points], [y for _, y in points]
        if not points:
            raw.add_outline(name, (), ())
        elif kind in ("point", "points"):
            raw.points += [(name, x, y) for x, y in points]
        elif kind == "circle":
            radius = math.dist(points[0], points[1])
            raw.add_outline(name, (xs[0] - radius, xs[0] + radius), (ys[0] - radius, ys[0] + radius))
        elif kind == "mask":  # its first and last pixel
            raw.add_outline(name, (xs[0], xs[1] + 1), (ys[0], ys[1] + 1))
        elif kind in ("line", "linestrip"):
            raw.report("not a box", f"a {kind} labelled {name} encloses nothing, and is left out.")
        elif kind == "polygon" and shape.get("group_id") is not None:
            parts.setdefault((name, shape["group_id"]), []).extend(points)
        else:
            raw.add_outline(name, xs, ys)
    for (name, _), points in parts.items():
        raw.add_outline(name, [x for x, _ in points], [y for _, y in points])
    return [raw]
