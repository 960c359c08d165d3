"""One picture to learn from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from greenfly.core.boxes import Boxes, Pixels
from greenfly.images.pyramid import halve

SHORTEST = 6
"""An insect that is shrunk to less is a speck."""


class Crop(NamedTuple):
    pixels: Pixels
    boxes: Boxes
    unsought: frozenset[str]
    zoom: float

    @property
    def faint(self) -> NDArray[np.bool_]:
        """The boxes that zooming out has shrunk to specks."""
        return (self.boxes.lengths < SHORTEST) & (self.zoom < 0.7)

    def halved(self) -> "Crop":
        return Crop(halve(self.pixels), self.boxes.with_corners(self.boxes.corners / 2), self.unsought, self.zoom / 2)

    def spliced(self, other: "Crop", rng: np.random.Generator) -> "Crop":
        """With a rectangle kept, and the other crop all around it."""
        side = len(self.pixels)
        start = rng.integers(side // 2, size=2)
        stop = start + rng.integers(side // 2, side, size=2)
        pixels, window = other.pixels.copy(), np.s_[start[1] : stop[1], start[0] : stop[0]]
        pixels[window] = self.pixels[window]
        own, others = (
            np.asarray(((crop.boxes.centres >= start) & (crop.boxes.centres < stop)).all(1)) for crop in (self, other)
        )
        boxes = Boxes.join([self.boxes[own], other.boxes[~others]])
        return Crop(pixels, boxes, self.unsought | other.unsought, min(self.zoom, other.zoom))
