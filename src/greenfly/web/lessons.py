"""Reviewed photos as labelled pictures, to learn from or to export."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from greenfly.core.boxes import Pixels
from greenfly.core.sample import Sample
from greenfly.images.draw import encode_jpeg
from greenfly.images.find import PHOTO_SUFFIXES
from greenfly.web.review import Polygon, Review, as_boxes, within
from greenfly.web.service import Service

SOURCE, UNIT = "source_digest", "unit_group"
_TAGS = ("name", "day", "place", "kind", "unit", "treatment")
_SMALLEST = 16


def checked_pictures(service: Service, number: int, folder: Path) -> Iterator[Sample]:
    """The parts of a photo in which every insect is marked, as files in `folder`. Around a region they are black."""
    row, _, review = service.photos.get(number)
    review = review or Review([])
    # A named leaf or board may be photographed again, and must then be on the same side of any split.
    unit = repr((row["place"], row["kind"], row["unit"])) if row["unit"] else row["digest"]
    metadata = {name: row[name] for name in _TAGS} | {SOURCE: row["digest"][:12], UNIT: unit}
    if review.checked and review.region is None:
        path = folder / f"{number}{_suffix(row['name'])}"
        path.write_bytes(service.photos.picture(number, "original"))
        yield Sample(path, row["width"], row["height"], as_boxes(review.boxes), metadata)
        return
    regions = review.checked_regions + ([review.region] if review.checked and review.region else [])
    with service.decoding:
        pixels = service.read(number).pixels
        parts = [_cut_out(pixels, region) for region in regions]
    for index, (region, (part, left, top)) in enumerate(zip(regions, parts, strict=True)):
        if min(part.shape[:2]) >= _SMALLEST:
            path, (height, width) = folder / f"{number}-{index + 1}.jpg", part.shape[:2]
            path.write_bytes(encode_jpeg(part, 97))
            boxes = as_boxes(review.boxes)[within(review.boxes, region)]
            boxes = boxes.with_corners(boxes.corners - np.array([left, top] * 2)).clipped(width, height)
            yield Sample(path, width, height, boxes, metadata)


def _cut_out(pixels: Pixels, region: Polygon) -> tuple[Pixels, int, int]:
    outline = np.rint(region).clip(0, np.subtract(pixels.shape[1::-1], 1)).astype(np.int32)
    left, top, width, height = cv2.boundingRect(outline)
    inside = cv2.fillPoly(np.zeros((height, width), np.uint8), [outline], (1,), offset=(-left, -top))
    return np.where(inside[..., None], pixels[top : top + height, left : left + width], np.uint8(0)), left, top


def _suffix(name: str) -> str:
    """The user's name for a file never becomes a path."""
    return next((suffix for suffix in sorted(PHOTO_SUFFIXES) if name.lower().endswith(suffix)), ".jpg")
