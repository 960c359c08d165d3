"""Cutting a photo and its clusters into overlapping patches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from greenfly.core.boxes import Pixels
from greenfly.core.geometry import overlapping_pairs
from greenfly.data.clusters.labels import Labels
from greenfly.data.clusters.regions import Region, mask_regions


@dataclass(frozen=True)
class Cutting:
    size: int = 400
    overlap: float = 0.5

    def starts(self, length: int) -> list[int]:
        """The last patch is moved back to end at the photo's edge, so nothing is left out."""
        last = max(length - self.size, 0)
        return [*range(0, last, max(round(self.size * (1 - self.overlap)), 1)), last]


class Patch(NamedTuple):
    left: int
    top: int
    labels: Labels

    def cut(self, pixels: Pixels, size: int) -> Pixels:
        """A photo that is smaller than a patch is filled up with black."""
        part = pixels[self.top : self.top + size, self.left : self.left + size]
        return np.pad(part, [(0, size - part.shape[0]), (0, size - part.shape[1]), (0, 0)])


def cut_patches(regions: Sequence[Region], width: int, height: int, cutting: Cutting) -> Iterator[Patch]:
    """The patches that hold any part of a cluster. Each connected part that a patch shows gets its own box."""
    size = cutting.size
    windows = np.array([(x, y, x + size, y + size) for y in cutting.starts(height) for x in cutting.starts(width)])
    window, region = overlapping_pairs(windows.astype(np.float64), Labels.of(regions).corners)
    for number in np.unique(window):
        left, top = windows[number, :2].tolist()
        shown = (regions[index] for index in region[window == number])
        if parts := [part for each in shown for part in _parts_within(each, left, top, size)]:
            yield Patch(left, top, Labels.of(parts))


def _parts_within(region: Region, left: int, top: int, size: int) -> list[Region]:
    x, y = region.left - left, region.top - top
    shown = np.ascontiguousarray(region.mask[max(-y, 0) : size - y, max(-x, 0) : size - x])
    return mask_regions(shown, max(x, 0), max(y, 0))
