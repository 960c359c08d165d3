"""Cutting a turned, flipped and zoomed crop from a photo, with its boxes."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.core.geometry import intersection
from greenfly.data.pool import Loaded

_MAX_TILT = math.radians(20)


class Affine(NamedTuple):
    """A point p of the photo lands at `matrix @ p + shift` in the crop."""

    matrix: Floats
    shift: Floats

    @property
    def zoom(self) -> float:
        (a, b), (c, d) = self.matrix.tolist()
        return math.sqrt(abs(a * d - b * c))


def random_affine(rng: np.random.Generator, point: Floats, lands_at: Floats, zoom: float) -> Affine:
    """Any quarter turn and flip, sometimes with a tilt and a stretch. Boxes cannot follow larger tilts."""
    angle = rng.integers(4) * math.pi / 2 + (rng.uniform(-_MAX_TILT, _MAX_TILT) if rng.random() < 0.4 else 0)
    stretch = math.exp(rng.uniform(-0.1, 0.1))
    across, down = zoom * stretch * (1 if rng.random() < 0.5 else -1), zoom / stretch
    cos, sin = math.cos(angle), math.sin(angle)
    matrix = np.array([[cos * across, -sin * down], [sin * across, cos * down]])
    return Affine(matrix, lands_at - matrix @ point)


def cut_crop(photo: Loaded, affine: Affine, size: int) -> tuple[Pixels, Boxes]:
    """The crop, from the pyramid level nearest its zoom, and the boxes that reach into it."""
    depth = min(max(math.floor(-math.log2(affine.zoom) + 0.3), min(photo.levels)), max(photo.levels))
    pixels = warp_pixels(photo.levels[depth], Affine(affine.matrix * 2**depth, affine.shift), size)
    boxes = warp_boxes(photo.sample.boxes, affine)
    return pixels, boxes[intersection(boxes.corners, np.array([0.0, 0, size, size])) > 0]


def warp_pixels(pixels: Pixels, affine: Affine, size: int) -> Pixels:
    # OpenCV puts a pixel's centre at whole coordinates, and boxes put its corner there.
    shift = affine.shift + affine.matrix.sum(axis=1) / 2 - 0.5
    # Linear sampling between pixels would leave every crop softer than the photos that are counted.
    method = cv2.INTER_CUBIC if affine.zoom > 0.8 else cv2.INTER_LINEAR
    return np.asarray(cv2.warpAffine(pixels, np.column_stack([affine.matrix, shift]), (size, size), flags=method))


def warp_boxes(boxes: Boxes, affine: Affine) -> Boxes:
    """Each box is taken to hold an ellipse, and becomes that ellipse's new box."""
    centres = boxes.centres @ affine.matrix.T + affine.shift
    reach = np.sqrt(np.square(boxes.sizes / 2) @ np.square(affine.matrix).T)
    return boxes.with_corners(np.concatenate([centres - reach, centres + reach], axis=1))
