"""Test-time augmentation: the photo is turned and resized in several ways, and the detections are averaged."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.core.geometry import overlaps
from greenfly.core.model import RunPlan
from greenfly.detect.nms import best_of_each, merged, suppress
from greenfly.images.pyramid import Pyramid

_WEAKEST = 0.05
_SAME_LEADER, _SAME_INSECT = 0.6, 0.4
_MOST_PIXELS = 200e6  # No photo is enlarged beyond this.


class View(NamedTuple):
    """Mirrored first, and then perhaps transposed."""

    across: bool
    down: bool
    transposed: bool
    zoom: float

    def of(self, pixels: Pixels) -> Pixels:
        for mirrored, axis in ((self.across, 1), (self.down, 0)):
            pixels = np.asarray(cv2.flip(pixels, axis), np.uint8) if mirrored else pixels
        return np.asarray(cv2.transpose(pixels), np.uint8) if self.transposed else pixels

    def undone(self, corners: Floats, width: int, height: int) -> Floats:
        x, y = (corners[:, 1::2], corners[:, ::2]) if self.transposed else (corners[:, ::2], corners[:, 1::2])
        x, y = width - x[:, ::-1] if self.across else x, height - y[:, ::-1] if self.down else y
        return np.stack([x, y], axis=2).reshape(-1, 4)


# Small aphids are told apart better when enlarged, and each size puts them elsewhere on the network's grid.
VIEWS = tuple(View(bool(n & 1), bool(n & 2), bool(n & 4), 2 ** (n / 7)) for n in (0, 3, 6, 5, 1, 2, 4, 7))


def detect_in_views(
    photo: Pyramid,
    detect: Callable[[Pyramid, float, float], Boxes],
    plan: RunPlan,
    floor: float,
    first: float,
    views: Sequence[View] = VIEWS,
) -> Boxes:
    """Every detection whose mean score reaches `floor`, best first. `detect` takes a floor and a first level's size."""
    largest = max(math.sqrt(_MOST_PIXELS / (photo.width * photo.height)), first)
    seen = []
    for view in views:
        found = detect(Pyramid(view.of(photo.at(1))), _WEAKEST, min(first * view.zoom, largest))
        seen.append(found.with_corners(view.undone(found.corners, photo.width, photo.height)))
    found = _averaged(suppress(Boxes.join(seen), _SAME_LEADER, nested=False), seen)
    return merged(found, replace(plan, merge="nms"), floor)


def _averaged(leaders: Boxes, seen: Sequence[Boxes]) -> Boxes:
    """Each view's detection that best matches a leader votes on its score and box. A view with none votes 0."""
    scores, corners = np.zeros(len(leaders)), np.zeros_like(leaders.corners)
    for found in seen:
        leader, find, overlap = overlaps(leaders.corners, found.corners)
        best = best_of_each(leader, overlap * found.scores[find] * (overlap > _SAME_INSECT))
        scores[leader[best]] += found.scores[find[best]]
        corners[leader[best]] += found.corners[find[best]] * found.scores[find[best], None]
    return Boxes(corners / scores[:, None], leaders.labels, scores / len(seen))
