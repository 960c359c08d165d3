"""Candidates that the small network does not propose: spots of the size and colour of an example."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.images.pyramid import Pyramid

SHORTEST, LONGEST = 6, 400

_SIGMAS_A_LENGTH = 5
_SURROUND = 2.5
_WEAKEST_SHARE = 0.5  # Of the example's own contrast.


class Spot(NamedTuple):
    length: float
    contrast: tuple[float, ...]
    """Its CIELAB colour, less that of what lies around it."""


def spot_at(photo: Pyramid, point: Floats, shortest: float, longest: float) -> tuple[Floats, Spot]:
    """The spot near a point that stands out most, and its centre."""
    best, merit = (point, Spot(shortest, (0.0, 0.0, 0.0))), 0.0
    for length in np.geomspace(shortest, longest, 1 + math.ceil(3 * math.log2(longest / shortest))).tolist():
        scale = _scale_for(length)
        reach = math.ceil(1.6 * length * scale)
        left, top = np.maximum(point * scale - reach, 0).astype(int)
        contrast = _contrast(photo.at(scale)[top : top + 2 * reach, left : left + 2 * reach], length * scale)
        places = (np.indices(contrast.shape[:2]).transpose(1, 2, 0)[..., ::-1] + (left + 0.5, top + 0.5)) / scale
        nearness = np.exp(-np.square(places - point).sum(axis=2) / (2 * (0.3 * length) ** 2))
        merits = np.linalg.norm(contrast, axis=2) * nearness
        peak = np.unravel_index(merits.argmax(), merits.shape)
        if merits[peak] > merit:
            best, merit = (places[peak], Spot(length, tuple(contrast[peak].tolist()))), merits[peak]
    return best


def find_spots(photo: Pyramid, like: Spot, most: int) -> Boxes:
    """Square boxes with no label and a score of 0, the most alike first."""
    scale, wanted = _scale_for(like.length), np.array(like.contrast, np.float32)
    contrast = _contrast(photo.at(scale), like.length * scale)
    share = cv2.transform(contrast, wanted[None] / max(float(wanted @ wanted), 1e-6)).reshape(contrast.shape[:2])
    side = 2 * round(0.3 * like.length * scale) + 1
    rows, columns = np.nonzero((share > _WEAKEST_SHARE) & (share == cv2.dilate(share, np.ones((side, side)))))
    order = np.argsort(np.linalg.norm(contrast[rows, columns] - wanted, axis=1), kind="stable")[:most]
    centres = (np.column_stack([columns, rows])[order] + 0.5) / scale
    return square_boxes(centres, like.length).clipped(photo.width, photo.height)


def square_boxes(centres: Floats, length: float) -> Boxes:
    return Boxes.of(np.hstack([centres - length / 2, centres + length / 2]), scores=0)


def to_lab(pixels: Pixels) -> Floats:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab), np.float32)


def _scale_for(length: float) -> float:
    """The pyramid's level on which it measures 6 to 12 pixels."""
    return 0.5 ** max(math.floor(math.log2(length / SHORTEST)), 0)


def _contrast(pixels: Pixels, length: float) -> Floats:
    """A difference of Gaussians."""
    lab, sigma = to_lab(pixels), length / _SIGMAS_A_LENGTH
    return np.asarray(cv2.GaussianBlur(lab, (0, 0), sigma) - cv2.GaussianBlur(lab, (0, 0), _SURROUND * sigma))
