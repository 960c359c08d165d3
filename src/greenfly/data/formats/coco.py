"""COCO: one JSON file for many photos, with boxes as left, top, width and height."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from greenfly.core.sample import Sample
from greenfly.data.class_names import label_name
from greenfly.data.formats.base import LabelFile, RawLabels
from greenfly.errors import GreenflyError
from greenfly.io.numbers import NumberReader, parse_number, parse_optional_number


def read(file: LabelFile) -> list[RawLabels]:
    if not {"images", "annotations"} <= (coco := file.json).keys():
        return []
    categories = _by_id(file.path, coco["categories"], "categories")
    names = {key: label_name(category["name"]) for key, category in categories.items()}
    # Roboflow lists the project itself as a category, the parent of the real ones.
    parents = {c.get("supercategory") for c in categories.values() if c.get("supercategory") != c["name"]}
    looked_for = tuple(names[key] for key, category in categories.items() if category["name"] not in parents)
    photos = {
        key: RawLabels(
            file.path,
            image["file_name"].strip(),
            named_after_photo=False,
            size=file.stated_size(image.get("width"), image.get("height")),
            looked_for=looked_for,
        )
        for key, image in _by_id(file.path, coco["images"], "images").items()
    }
    for entry in coco["annotations"]:
        image, category = _id(entry["image_id"]), _id(entry["category_id"])
        if image not in photos or category not in names:
            lost = f"image {image}" if image not in photos else f"category {category}"
            raise GreenflyError(
                f"{file.path}: an annotation belongs to {lost}, which it does not list. Export it again."
            )
        _add_annotation(photos[image], names[category], entry, file.number)
    return list(photos.values())


def _add_annotation(raw: RawLabels, name: str, entry: dict[str, Any], number: NumberReader) -> None:
    # Dropping such a box would teach that its insects are background.
    if entry.get("iscrowd") in (1, "1"):
        raw.report("crowd", f"one {name} is marked as a crowd, and counts as one.")
    if 0 < parse_number(entry.get("score") or 0) < 1:  # some tools give drawn boxes a score of 0 or 1
        raw.predicted = True
    bbox, outline = entry.get("bbox") or (), entry.get("segmentation")
    if any(bbox):
        if len(bbox) != 4:
            raise ValueError(f"the bbox {bbox!r:.60} is not left, top, width and height")
        x, y, width, height = map(number, bbox)
        # CVAT gives a turned rectangle as it was before turning. The bbox of an outline already holds it.
        attributes = entry.get("attributes")
        is_rectangle = isinstance(attributes, dict) and not outline
        degrees = parse_optional_number(entry["attributes"].get("rotation")) if is_rectangle else 0
        raw.add_rectangle(name, (x, y, x + width, y + height), degrees or 0)
    else:
        values = [number(value) for polygon in outline for value in polygon] if isinstance(outline, list) else []
        raw.add_outline(name, values[::2], values[1::2])


def _id(value: object) -> str:
    """1, 1.0 and "1" are the same id."""
    return str(value).removesuffix(".0")


def _by_id(file: Path, entries: list[dict[str, Any]], kind: str) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for entry in entries:
        if found.setdefault(_id(entry["id"]), entry) != entry:
            raise GreenflyError(f"{file}: two {kind} have the id {entry['id']}. Keep merged sets in separate files.")
    return found


def encode(samples: Mapping[str, Sample], labels: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    ids = {label: key for key, label in enumerate(labels, 1)}
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image, (photo, sample) in enumerate(samples.items(), 1):
        images.append({"id": image, "file_name": photo, "width": sample.width, "height": sample.height})
        boxes = np.hstack([sample.boxes.corners[:, :2], sample.boxes.sizes], dtype=np.float64).round(3).tolist()
        for label, box in zip(sample.boxes.labels.tolist(), boxes, strict=True):
            place = {"id": len(annotations) + 1, "image_id": image, "category_id": ids[label]}
            annotations.append({**place, "bbox": box, "area": round(box[2] * box[3], 3), "iscrowd": 0})
    categories = [{"id": key, "name": label} for label, key in ids.items()]
    coco = {"info": {}, "licenses": [], "images": images, "annotations": annotations, "categories": categories}
    yield "annotations.json", json.dumps(coco).encode()
