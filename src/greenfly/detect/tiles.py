"""Cutting a picture into tiles, and decoding what the network gives for one into boxes.

Every architecture gives, for each stride of its plan, two arrays:

- scores, (1, 1, rows, columns): how surely an insect is centred in each cell;
- details, (1, rows / S, columns / S, S * S * (4 + labels)): for each cell of an S x S block, row by row, its box as
  corners relative to the cell's middle, in pixels, and then a value for each label, of which the highest wins.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from greenfly.core.boxes import Boxes, Floats, Indices, Pixels
from greenfly.core.model import RunPlan

PEAKS_BELOW = 0.1


class Span(NamedTuple):
    """Along one axis: the pixels that a tile sees, and those among them that it answers for."""

    start: int
    stop: int
    own_start: int
    own_stop: int


class Tile(NamedTuple):
    x: Span
    y: Span

    def cut(self, pixels: Pixels) -> Pixels:
        """The tile's pixels; what lies beyond the picture is black, as in training."""
        part = pixels[self.y.start : self.y.stop, self.x.start : self.x.stop]
        shape = (self.y.stop - self.y.start, self.x.stop - self.x.start, 3)
        if part.shape == shape:
            return np.ascontiguousarray(part)
        padded = np.zeros(shape, np.uint8)
        padded[: part.shape[0], : part.shape[1]] = part
        return padded


class Network(NamedTuple):
    graph: Callable[[Pixels], Sequence[Floats]]
    strides: Sequence[int]
    labels: Sequence[str]
    map: Callable[[Callable[[Any], Boxes], Iterable[Any]], Iterable[Boxes]] = map
    """How the parts of a picture are searched: in turn, or by a device's threads."""
    peaks_below: float = PEAKS_BELOW
    """Weaker cells count only as local peaks. Most are a stronger cell's flanks, but some may be a touching insect."""

    def detect(self, pixels: Pixels, tile: Tile, floor: float) -> Boxes:
        """What is centred in the tile's own part, in the coordinates of its picture and before NMS."""
        outputs = self.graph(pixels)
        grids = zip(outputs[::2], outputs[1::2], self.strides, strict=True)
        return Boxes.join(self._decode(*grid, tile, floor) for grid in grids)

    def fits(self, side: int) -> bool:
        """Whether the graph's outputs for a square tile are as described above."""
        cells = [math.ceil(side / stride) ** 2 for stride in self.strides]
        sizes = [output.size for output in self.graph(np.zeros((side, side, 3), np.uint8))]
        return sizes == [size for count in cells for size in (count, count * (4 + len(self.labels)))]

    def _decode(self, scores: Floats, details: Floats, stride: int, tile: Tile, floor: float) -> Boxes:
        """The cells of one grid that reach `floor` and lie in the tile's own part."""
        heat = scores[0, 0]
        row, column = np.divmod(np.flatnonzero(heat >= floor), heat.shape[1])
        x, y = (column + 0.5) * stride + tile.x.start, (row + 0.5) * stride + tile.y.start
        # Two tiles may disagree by a cell on where an insect lies. Both then report it, and merging keeps one.
        own = (x > tile.x.own_start - stride) & (x < tile.x.own_stop + stride)
        own &= (y > tile.y.own_start - stride) & (y < tile.y.own_stop + stride)
        if floor < self.peaks_below:
            own &= (heat[row, column] >= self.peaks_below) | _is_peak(heat, row, column)
        row, column, x, y = row[own], column[own], x[own], y[own]
        split = len(heat) // details.shape[1]
        blocks = details.reshape(*details.shape[1:3], split, split, 4 + len(self.labels))
        described = blocks[row // split, column // split, row % split, column % split]
        corners = described[:, :4] + np.stack([x, y, x, y], axis=1)
        return Boxes.of(corners, np.asarray(self.labels)[described[:, 4:].argmax(axis=1)], heat[row, column])


def tiles(width: int, height: int, plan: RunPlan) -> Iterator[Tile]:
    for y, x in itertools.product(spans(height, plan), spans(width, plan)):
        yield Tile(x, y)


def spans(length: int, plan: RunPlan) -> list[Span]:
    """The fewest equal spans that cover `length`, evenly spread. Their own parts meet without gap or overlap."""
    shared = _round_up(2 * plan.margin, plan.align)
    count = max(1, math.ceil((length - shared) / (plan.tile - shared)))
    needed = _round_up((length + (count - 1) * shared) / count, plan.align)
    side = plan.tile if plan.exact_tile else min(needed, plan.tile)
    slack = max(_round_up(length, plan.align) - side, 0) // plan.align
    starts = [plan.align * (slack * index // max(count - 1, 1)) for index in range(count)]
    seams = [0, *((before + side + after) // 2 for before, after in itertools.pairwise(starts)), length]
    return [Span(start, start + side, *own) for start, own in zip(starts, itertools.pairwise(seams), strict=True)]


def _round_up(value: float, step: int) -> int:
    return math.ceil(value / step) * step


def _is_peak(heat: Floats, row: Indices, column: Indices) -> NDArray[np.bool_]:
    steps = np.array([-1, 0, 1])
    rows = (row + steps[:, None, None]).clip(0, heat.shape[0] - 1)
    columns = (column + steps[:, None]).clip(0, heat.shape[1] - 1)
    is_peak: NDArray[np.bool_] = heat[row, column] >= heat[rows, columns].max(axis=(0, 1))
    return is_peak
