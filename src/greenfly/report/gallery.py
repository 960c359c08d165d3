"""Photos with their hits, misses and false alarms, for the templates to draw as SVG over a JPEG."""

import base64
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.core.geometry import intersection
from greenfly.core.sample import Sample
from greenfly.images.draw import COLOURS, draw_boxes, encode_jpeg
from greenfly.images.pyramid import reduced
from greenfly.images.read import read_photo
from greenfly.report.pages import render

_SIDE, _SMALL_SIDE = 800, 320
_OBJECTS_ACROSS = 20
"""A close-up that is this many objects wide shows each one well."""


class AnnotatedCrop(NamedTuple):
    """A part of a photo, in the photo's pixels."""

    left: int
    top: int
    width: int
    height: int
    jpeg: str
    """In base 64."""
    outlines: list[str]
    """SVG paths of the hits, the misses and the false alarms."""


def mistake_crops(sample: Sample, outcomes: Sequence[Boxes]) -> list[AnnotatedCrop]:
    """The whole photo, and a close-up if it needs one. `outcomes` are the hits, the misses and the false alarms."""
    pixels, close_up = read_photo(sample.photo).pixels, _close_up(sample.width, sample.height, Boxes.join(outcomes[1:]))
    whole = _crop(pixels, None, outcomes)
    return [whole] if close_up is None else [whole, _crop(pixels, close_up, outcomes)]


def models_side_by_side(title: str, sample: Sample, outcomes: Mapping[str, Sequence[Boxes]], plot: str) -> str:
    """HTML of one photo as each model counted it, where its insects are most crowded, beside an SVG `plot`."""
    pixels = read_photo(sample.photo).pixels
    window = _close_up(sample.width, sample.height, sample.boxes) if len(sample.boxes) else None
    models = [(name, _crop(pixels, window, own), *map(len, own)) for name, own in outcomes.items()]
    return render("scene.html", title=title, photo=sample.photo, models=models, plot=plot)


def close_up_jpeg(pixels: Pixels, boxes: Boxes) -> bytes:
    """A small picture of where a photo's aphids are most crowded, with their boxes."""
    aphids, (height, width) = boxes[boxes.are_aphids], pixels.shape[:2]
    window = _close_up(width, height, aphids) if len(aphids) else None
    left, top, right, bottom = (0, 0, width, height) if window is None else window.astype(int).tolist()
    small = reduced(pixels[top:bottom, left:right], _SMALL_SIDE).copy()
    draw_boxes(small, (aphids.corners - (left, top, left, top)) * len(small) / (bottom - top), COLOURS[0])
    return encode_jpeg(small, 75)


def _close_up(width: int, height: int, boxes: Boxes) -> Floats | None:
    """The square that holds the most boxes, if they are too small to be seen in the whole photo."""
    size = np.array([width, height])
    side = min(max(round(_OBJECTS_ACROSS * float(np.median(boxes.lengths))), 64), size.min())
    if 1.5 * side > size.max():
        return None
    centres = boxes.centres
    tried = centres[:: len(centres) // 200 + 1]
    near = np.abs(tried[:, None] - centres).max(axis=2) <= side / 2
    crowd = centres[near[near.sum(axis=1).argmax()]]
    corner = np.rint((crowd.min(axis=0) + crowd.max(axis=0) - side) / 2).clip(0, size - side)
    return np.concatenate([corner, corner + side])


def _crop(pixels: Pixels, window: Floats | None, outcomes: Sequence[Boxes]) -> AnnotatedCrop:
    if window is None:
        window = np.array([0, 0, pixels.shape[1], pixels.shape[0]], np.float64)
    left, top, right, bottom = window.astype(int).tolist()
    jpeg = base64.b64encode(encode_jpeg(reduced(pixels[top:bottom, left:right], _SIDE), 80)).decode()
    outlines = [_outline(boxes.corners[intersection(boxes.corners, window) > 0]) for boxes in outcomes]
    return AnnotatedCrop(left, top, right - left, bottom - top, jpeg, outlines)


def _outline(corners: Floats) -> str:
    return "".join(f"M{x1:.1f} {y1:.1f}H{x2:.1f}V{y2:.1f}H{x1:.1f}Z" for x1, y1, x2, y2 in corners.tolist())
