"""From pixels to millimetres: a photo's scale, where it comes from, and the lengths and areas that follow."""

import math
from dataclasses import dataclass
from typing import IO, Literal

import cv2
import numpy as np

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.images.pyramid import reduced
from greenfly.images.read import scanner_dpi

Source = Literal["given", "scanner", "board"]

PX_PER_MM = (0.01, 100_000)
"""The least and the most that can be given."""

_MM_PER_INCH = 25.4
_BODY_SHAPE = 0.5  # An aphid's width over its length.
_BOARD_SEEN_AT = 800
_LEAST_BOARD = 0.08  # of the photo
_LEAST_FILLED = 0.88  # of its four corners' outline; boards curl
_SHAPE_TOLERANCE = 1.08  # A tag that hides one end of a board, or a cut, would put the scale out by more.


@dataclass(frozen=True)
class Scale:
    source: Source
    matrix: list[list[float]]
    """The homography from the photo's pixels to millimetres on the ground. A board's corner is at 0, 0."""
    board_mm: tuple[float, float] | None = None
    """Across and down, as the board lies in this photo."""

    @classmethod
    def even(cls, px_per_mm: float, source: Source = "given") -> "Scale":
        return cls(source, np.diag([1, 1, px_per_mm]).tolist())

    def in_mm(self, points: Floats) -> Floats:
        return _projected(points, np.array(self.matrix))

    def in_pixels(self, points: Floats) -> Floats:
        return _projected(points, np.linalg.inv(self.matrix))

    def px_per_mm(self, points: Floats) -> Floats:
        """At each point, since the far end of a tilted board looks smaller."""
        matrix = np.array(self.matrix)
        depths = points @ matrix[2, :2] + matrix[2, 2]
        return np.asarray(np.sqrt(np.abs(depths**3 / np.linalg.det(matrix))), np.float64)

    def at(self, x: float, y: float) -> float:
        return float(self.px_per_mm(np.array([[x, y]]))[0])

    def lengths_mm(self, boxes: Boxes) -> Floats:
        return body_lengths(boxes) / self.px_per_mm(boxes.centres)


def body_lengths(boxes: Boxes) -> Floats:
    """In pixels. A box's long side is a fifth short of a body that lies diagonally, so this goes by its diagonal.

    However an ellipse is turned, its box's diagonal is the root of its squared length and width.
    """
    of_ellipses = np.linalg.norm(boxes.sizes, axis=1) / math.hypot(1, _BODY_SHAPE)
    return np.asarray(np.maximum(boxes.lengths, of_ellipses), np.float64)


def scanned_px_per_mm(file: IO[bytes]) -> float | None:
    return (dpi := scanner_dpi(file)) and dpi / _MM_PER_INCH


def board_scale(pixels: Pixels, size_mm: tuple[float, float]) -> Scale | None:
    """None unless a board of that shape, lying or standing, covers the photo's middle and is whole."""
    if (corners := _board_corners(pixels)) is None:
        return None
    top, right, bottom, left = np.linalg.norm(corners - np.roll(corners, -1, axis=0), axis=1)
    shape = (top + bottom) / (left + right)
    width, height = sorted(size_mm, reverse=bool(shape > 1))
    if not 1 / _SHAPE_TOLERANCE < shape / (width / height) < _SHAPE_TOLERANCE:
        return None
    ground = np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float32)
    return Scale("board", cv2.getPerspectiveTransform(corners.astype(np.float32), ground).tolist(), (width, height))


def _board_corners(pixels: Pixels) -> Floats | None:
    """Clockwise from the top left: of the patch that has the colour of the photo's middle, if it is four-sided."""
    small = reduced(pixels, _BOARD_SEEN_AT)
    height, width = small.shape[:2]
    if min(width, height) < 32:
        return None
    # Lightness counts for little, as shade falls across boards.
    colours = cv2.cvtColor(cv2.medianBlur(small, 5), cv2.COLOR_RGB2LAB) * np.array([0.25, 1, 1])
    middle = np.median(colours[2 * height // 5 : 3 * height // 5, 2 * width // 5 : 3 * width // 5], axis=(0, 1))
    distances = np.linalg.norm(colours - middle, axis=2).clip(0, 255).astype(np.uint8)
    _, mask = cv2.threshold(distances, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    # Closing bridges a printed grid, and opening cuts off a hanger.
    mask = np.pad(mask, 4)
    for step in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN):
        mask = cv2.morphologyEx(mask, step, np.ones((7, 7), np.uint8))
    outlines, _ = cv2.findContours(mask[4:-4, 4:-4], cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not outlines:
        return None
    outline = max(outlines, key=cv2.contourArea)
    area, hull = cv2.contourArea(outline), cv2.convexHull(outline)
    edges_touched = np.sum(outline.min(axis=(0, 1)) == 0) + np.sum(outline.max(axis=(0, 1)) + 1 == (width, height))
    if edges_touched > 1 or area < _LEAST_BOARD * width * height or len(hull) < 4:
        return None
    sides = cv2.approxPolyN(hull.astype(np.float32), 4).reshape(-1, 2)
    if len(sides) != 4 or area < _LEAST_FILLED * cv2.contourArea(sides):
        return None
    offsets = sides - sides.mean(axis=0)
    # An outline runs through the middles of the outermost pixels.
    corners = (sides + 0.5 + 0.5 * np.sign(offsets))[np.argsort(np.arctan2(offsets[:, 1], offsets[:, 0]))]
    corners = np.roll(corners, -corners.sum(axis=1).argmin(), axis=0)
    return np.asarray(corners * (pixels.shape[1] / width, pixels.shape[0] / height), np.float64)


def _projected(points: Floats, matrix: Floats) -> Floats:
    moved = points @ matrix[:, :2].T + matrix[:, 2]
    return moved[:, :2] / moved[:, 2:]
