"""Cutting a picture into tiles, each of which reports the finds in its own part."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from greenfly.core.boxes import Boxes, Pixels
from greenfly.core.plan import RunPlan

Spread = Callable[[Callable[[Any], Boxes], Iterable[Any]], Iterable[Boxes]]
"""How the parts of a picture are searched: by `map`, or by an executor's."""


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
