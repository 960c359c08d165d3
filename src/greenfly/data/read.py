"""Read labelled photos."""

import json
import os
from pathlib import Path
from typing import Literal

from greenfly.core.boxes import Boxes
from greenfly.core.errors import GreenflyError
from greenfly.core.sample import Dataset, Sample


def read_dataset(
    path: str | os.PathLike[str],
    *,
    body_size: float | None = None,
    metadata: Path | None = None,
    frame: Literal["upright", "stored"] | None = None,
    accept_predictions: bool = False,
    for_training: bool = False,
) -> Dataset:
    """Read a folder of labelled photos, or one label file. `for_training` leaves the test photos out."""
    given = Path(path)
    root = given if given.is_dir() else given.parent
    if for_training and root.resolve().name.lower() == "test":
        raise GreenflyError(f"{given}: these are test photos, which are kept for scoring. Name the training folder.")
    samples, labels = [], set()
    for file in sorted(given.rglob("annotations.json")) if given.is_dir() else [given]:
        folder = file.parent.relative_to(root)
        if for_training and "test" in (part.lower() for part in folder.parts):
            continue
        coco = json.loads(file.read_bytes())
        names = {category["id"]: category["name"].strip().lower() for category in coco["categories"]}
        labels |= set(names.values())
        for image in coco["images"]:
            found = [entry for entry in coco["annotations"] if entry["image_id"] == image["id"]]
            corners = [(x, y, x + w, y + h) for x, y, w, h in (entry["bbox"] for entry in found)]
            boxes = Boxes.of(corners, [names[entry["category_id"]] for entry in found])
            photo = file.parent / image["file_name"]
            samples.append(Sample(photo, image["width"], image["height"], boxes, {"folder": folder.as_posix()}))
    if not samples:
        raise GreenflyError(f"{given}: no labels found. Is this the right folder?")
    return Dataset(root, tuple(sorted(labels)), tuple(sorted(samples, key=lambda sample: sample.photo)))
