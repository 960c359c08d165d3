"""Augmentation: the pepper paper's Mosaic and GridMask, and other light and cameras for every crop."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.core.geometry import area

EXPANSION = 1.5
"""The pictures for each photo, once those of Mosaic and GridMask are added."""

_KEPT_RATIO = 0.5  # GridMask's r: the share of each period that is not erased.
_GRIDMASK_CHANCE = 0.7
_LEAST_VISIBLE = 0.4

_TO_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])
_FROM_YIQ = np.linalg.inv(_TO_YIQ)
_GROW_LIGHT = np.array([1.1, 0.55, 1.1])


class Picture(NamedTuple):
    pixels: Pixels
    boxes: Boxes


@dataclass(frozen=True)
class Augmentation:
    mosaic: bool = False
    gridmask: bool = False

    def __bool__(self) -> bool:
        return self.mosaic or self.gridmask

    def make(self, draw: Callable[[], Picture], rng: np.random.Generator) -> Picture:
        """One added picture, of the size of the first that is drawn."""
        picture = draw()
        height, width = picture.pixels.shape[:2]
        if self.mosaic:
            x, y = (rng.uniform(0.25, 0.75, 2) * (width, height)).astype(int).tolist()
            picture = mosaic([picture, draw(), draw(), draw()], (x, y), rng)
        # Without Mosaic, a picture that GridMask passed over would be a mere copy.
        if self.gridmask and (not self.mosaic or rng.random() < _GRIDMASK_CHANCE):
            period = int(rng.integers(2, max(min(width, height), 2) + 1))
            x, y = rng.integers(period, size=2).tolist()
            picture = gridmask(picture, period, (x, y))
        return picture


def mosaic(pictures: Sequence[Picture], centre: tuple[int, int], rng: np.random.Generator) -> Picture:
    """A random window of each of four pictures, around `centre`. Boxes are cut at the seams, and slivers dropped."""
    canvas, boxes = np.zeros_like(pictures[0].pixels), []
    (x, y), (height, width) = centre, canvas.shape[:2]
    quarters = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]
    for (pixels, own), (left, top, right, bottom) in zip(pictures, quarters, strict=True):
        rows, columns = min(bottom - top, pixels.shape[0]), min(right - left, pixels.shape[1])
        down, across = rng.integers(pixels.shape[0] - rows + 1), rng.integers(pixels.shape[1] - columns + 1)
        canvas[top : top + rows, left : left + columns] = pixels[down : down + rows, across : across + columns]
        cut = own.with_corners(own.corners - np.array([across, down] * 2)).clipped(columns, rows)
        cut = cut[area(cut.corners) > _LEAST_VISIBLE * area(own.corners)]
        boxes.append(cut.with_corners(cut.corners + np.array([left, top] * 2)))
    return Picture(canvas, Boxes.join(boxes))


def gridmask(picture: Picture, period: int, offset: tuple[int, int]) -> Picture:
    """Blacken a square of side (1 - r) x period in every period, from `offset` on, and drop the boxes that it hides."""
    height, width = picture.pixels.shape[:2]
    columns, rows = _erased(width, period, offset[0]), _erased(height, period, offset[1])
    pixels = picture.pixels.copy()
    pixels[np.ix_(rows, columns)] = 0
    corners = picture.boxes.corners
    # The erased part is a product of columns and rows, and so is its share of a box.
    hidden = np.ones(len(corners))
    for axis, erased in enumerate((columns, rows)):
        ends = corners[:, [axis, axis + 2]]
        so_far = np.interp(ends, np.arange(len(erased) + 1), np.append(0, np.cumsum(erased)))
        hidden *= np.diff(so_far)[:, 0] / np.maximum(np.diff(ends)[:, 0], 1e-9)
    return Picture(pixels, picture.boxes[1 - hidden > _LEAST_VISIBLE])


def vary_camera(pixels: Pixels, rng: np.random.Generator, hue: float) -> Pixels:
    """Random colour, sharpness, noise and compression. `hue` is the deviation of the turn of hues, in degrees."""
    varied = cv2.transform(pixels, _random_colour_matrix(rng, hue))
    chance = rng.random()
    if chance < 0.12:
        varied = cv2.GaussianBlur(varied, (5, 5), rng.uniform(0.4, 1.0))
    elif chance < 0.24:
        amount = rng.uniform(0.3, 1.0)
        varied = cv2.addWeighted(varied, 1 + amount, cv2.GaussianBlur(varied, (5, 5), 1.0), -amount, 0)
    if rng.random() < 0.14:
        # The strongest is that of a dim photo, once it is brightened.
        noise = rng.standard_normal(pixels.shape, np.float32) * np.float32(math.exp(rng.uniform(0.3, 2.7)))
        varied = cv2.add(varied, noise, dtype=cv2.CV_8U)
    if rng.random() < 0.25:
        varied = simplejpeg.decode_jpeg(simplejpeg.encode_jpeg(varied, int(rng.integers(45, 96)), "RGB", "420"))
    return np.asarray(varied, np.uint8)


def softened(pixels: Pixels, factor: float, rng: np.random.Generator) -> Pixels:
    """As from the web: reduced `factor` times, perhaps sharpened, compressed, and enlarged again."""
    small = cv2.resize(pixels, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    amount = max(rng.uniform(-0.8, 1.2), 0)
    small = cv2.addWeighted(small, 1 + amount, cv2.GaussianBlur(small, (5, 5), 1.0), -amount, 0)
    small = simplejpeg.decode_jpeg(simplejpeg.encode_jpeg(small, int(rng.integers(55, 96)), "RGB", "420"))
    method = cv2.INTER_CUBIC if rng.random() < 0.5 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(small, pixels.shape[1::-1], interpolation=method), np.uint8)


def _erased(length: int, period: int, offset: int) -> NDArray[np.bool_]:
    return (np.arange(length) - offset) % period < round((1 - _KEPT_RATIO) * period)


def _random_colour_matrix(rng: np.random.Generator, hue: float) -> Floats:
    turn, saturation = math.radians(rng.normal(0, hue)), math.exp(rng.normal(0, 0.2))
    cos, sin = saturation * math.cos(turn), saturation * math.sin(turn)
    mix = _FROM_YIQ @ np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]]) @ _TO_YIQ
    gains = np.exp(rng.normal(0, 0.05, 3) + rng.normal(-0.03, 0.15))
    contrast = math.exp(rng.normal(0, 0.12))
    chance = rng.random()
    if chance < 0.07:
        gains *= rng.uniform(0.25, 0.7)
    elif chance < 0.14:
        gains *= _GROW_LIGHT ** rng.uniform(0.4, 1.7)
    matrix: Floats = np.column_stack([mix * contrast, np.full(3, 120 * (1 - contrast))]) * gains[:, None]
    return matrix
