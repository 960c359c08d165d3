"""Mosaic and GridMask, by which the pepper paper adds half as many pictures again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from greenfly.core.boxes import Boxes, Pixels
from greenfly.core.geometry import area

EXPANSION = 1.5
KEPT_RATIO = 0.5
"""GridMask's r: the share of each period that is not erased."""

_GRIDMASK_CHANCE = 0.7
_LEAST_VISIBLE = 0.4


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


def _erased(length: int, period: int, offset: int) -> NDArray[np.bool_]:
    return (np.arange(length) - offset) % period < round((1 - KEPT_RATIO) * period)
