"""Leaf spots, holes and leaf tips that a model took for aphids on clean leaves, to be shown to the next one often."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from greenfly.core.boxes import Boxes, Pixels
from greenfly.core.model_file import Model
from greenfly.core.sample import Sample
from greenfly.counting.counter import Counter
from greenfly.images.read import read_photo

_TEMPTING, _MOST = 0.15, 12


def look_alikes(clean: Sequence[Sample], model: Model) -> list[Sample]:
    """The photos that tempt the model, with a box that has no label on each such place."""
    counter = Counter(model)
    found = (counter.find(read_photo(sample.photo).pixels, _TEMPTING)[:_MOST] for sample in clean)
    return [replace(own, boxes=Boxes.of(of.corners, "")) for own, of in zip(clean, found, strict=True) if len(of)]


def as_bare(pixels: Pixels, boxes: Boxes, rng: np.random.Generator) -> Boxes:
    """The boxes served only to place the crop."""
    return Boxes.of()
