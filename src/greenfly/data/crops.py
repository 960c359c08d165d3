"""Training crops. Most hold insects, which is why a model learns in minutes; the rest are bare or hard negatives."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.core.model import RunPlan
from greenfly.core.sample import Sample
from greenfly.data.augment import EXPANSION, Augmentation, Picture, softened, vary_camera
from greenfly.data.pool import Loaded, PhotoPool, pyramid_bytes
from greenfly.data.warp import Affine, cut_crop, random_affine
from greenfly.images.pyramid import halve

Edit = Callable[[Pixels, Boxes, np.random.Generator], Boxes]
"""Changes a crop's pixels in place, and gives its new boxes."""

_SPECK_BELOW = 6  # An insect that is shrunk to less is a speck.
_LONGEST = 64 / 76  # A crop shows its insect at up to this share of the longest that a pyramid level reports.
_HALVED_FROM = 52 / 64  # Of that longest.
_MAX_ENLARGEMENT = 4.5
_SOFTEST_LENGTH, _MOST_SOFTENING = 8, 4
_MOST_REVISITS = 0.65  # Of the bare crops.
_PLENTY_OF_NEGATIVES = 300


class Crop(NamedTuple):
    pixels: Pixels
    boxes: Boxes
    unsought: frozenset[str]
    zoom: float

    @property
    def faint(self) -> NDArray[np.bool_]:
        """The boxes that zooming out has shrunk to specks."""
        return (self.boxes.lengths < _SPECK_BELOW) & (self.zoom < 0.7)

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


@dataclass(frozen=True, eq=False)
class Source:
    """One set of training photos, and how to draw from it."""

    samples: Sequence[Sample]
    share: float = 1.0
    bare: float = 0.25
    """The share of crops taken anywhere, rather than around an insect."""
    resized: float = 0.15
    """The share of crops that show an insect at any size that the network handles, rather than near its own."""
    shortest: float = _SPECK_BELOW
    """No insect is resized to less."""
    hue: float = 5.0
    soft: float = 0.0
    """The share of crops that are reduced and enlarged again, as far as their insects stay in sight."""
    edit: Edit | None = None
    halved: float = 0.0
    """The share of crops that are seen as on a pyramid's second level, where specks must leave a hint."""
    spliced: float = 0.0
    """The share of crops that are set into another, as a window on a page is."""
    mined: bool = True
    """Whether the photos are searched for hard negatives."""

    @cached_property
    def typical_length(self) -> float | None:
        lengths = Boxes.join(sample.boxes for sample in self.samples).lengths
        return max(float(np.median(lengths)), 1.0) if len(lengths) else None


class HardNegative(NamedTuple):
    """A place where the model saw what is not there, with the photo enlarged so many times."""

    sample: Sample
    point: Floats
    length: float
    enlargement: int


class CropSampler:
    def __init__(
        self,
        sources: Sequence[Source],
        plan: RunPlan,
        memory: float,
        seed: int,
        augmentation: Augmentation | None = None,
    ) -> None:
        self._sources, self._plan, self._rng = sources, plan, np.random.default_rng(seed)
        self._augmentation, self._longest = augmentation, _LONGEST * plan.max_length
        needs = [pyramid_bytes(source.samples) for source in sources]
        self._pools = {
            source: PhotoPool(source.samples, memory * need / sum(needs), plan.scale, self._rng)
            for source, need in zip(sources, needs, strict=True)
        }
        self._hard_negatives: dict[Source, list[HardNegative]] = {source: [] for source in sources}
        self._shares = np.array([source.share for source in sources]) / sum(source.share for source in sources)

    def batch(self, count: int, size: int) -> list[Crop]:
        chosen = self._rng.choice(len(self._sources), count, p=self._shares)
        crops = [self._crop_or_added(self._sources[index], size) for index in chosen]
        if self._plan.joins_seams:  # A network whose pieces are joined learns to report just what it sees.
            return [crop._replace(boxes=crop.boxes.clipped(size, size)) for crop in crops]
        return crops

    def loaded_photos(self) -> list[tuple[Source, Loaded]]:
        return [(source, photo) for source, pool in self._pools.items() for photo in pool.held]

    def remember_hard_negatives(self, source: Source, sample: Sample, found: Boxes, enlargement: int = 1) -> None:
        """Come back to these places, rather than to those that the last such search of the photo gave."""
        others = [old for old in self._hard_negatives[source] if (old.sample, old.enlargement) != (sample, enlargement)]
        places = zip(found.centres, found.lengths.tolist(), strict=True)
        self._hard_negatives[source] = others + [HardNegative(sample, *place, enlargement) for place in places]

    def _crop_or_added(self, source: Source, size: int) -> Crop:
        if source.halved and self._rng.random() < source.halved:
            return self._crop(source, 2 * size).halved()
        if source.spliced and self._rng.random() < source.spliced:
            return self._crop(source, size).spliced(self._crop(source, size), self._rng)
        if not self._augmentation or self._rng.random() < 1 / EXPANSION:
            return self._crop(source, size)
        parts = []

        def draw() -> Picture:
            parts.append(self._crop(source, size))
            return Picture(parts[-1].pixels, parts[-1].boxes)

        added = self._augmentation.make(draw, self._rng)
        return Crop(*added, frozenset().union(*(part.unsought for part in parts)), min(part.zoom for part in parts))

    def _crop(self, source: Source, size: int) -> Crop:
        rng, pool = self._rng, self._pools[source]
        wants_insect = rng.random() >= source.bare
        revisit = None if wants_insect else self._revisit(source)
        if revisit:
            photo, point, zoom = revisit
        else:
            photo = pool.draw(rng, by_boxes=wants_insect)
            wants_insect = wants_insect and len(photo.sample.boxes) > 0
            point, zoom = (self._at_insect if wants_insect else self._anywhere)(photo.sample, source)
        affine = random_affine(rng, point, rng.uniform(0.15, 0.85, 2) * size, zoom)
        pixels, boxes = cut_crop(photo, affine, size)
        if source.edit:
            boxes = source.edit(pixels, boxes, rng)
        if source.soft and rng.random() < source.soft:
            length = float(np.median(boxes.lengths)) if len(boxes) else self._between(_SPECK_BELOW, self._longest)
            pixels = softened(pixels, self._between(1, min(max(length / _SOFTEST_LENGTH, 1), _MOST_SOFTENING)), rng)
        return Crop(vary_camera(pixels, rng, source.hue), boxes, photo.sample.unsought, zoom)

    def _revisit(self, source: Source) -> tuple[Loaded, Floats, float] | None:
        negatives = self._hard_negatives[source]
        if self._rng.random() >= _MOST_REVISITS * min(len(negatives) / _PLENTY_OF_NEGATIVES, 1):
            return None
        negative = negatives[self._rng.integers(len(negatives))]
        # At the zoom of a pyramid level that could have reported it.
        longest = self._between(2 * self._plan.min_length, self._plan.max_length)
        zoom = self._plan.scale * negative.enlargement
        while negative.length * zoom > longest:
            zoom /= 2
        photo = self._pools[source].get(negative.sample)
        return photo and (photo, negative.point, zoom * self._between(0.85, 1.18))

    def _at_insect(self, sample: Sample, source: Source) -> tuple[Floats, float]:
        box = sample.boxes[[int(self._rng.integers(len(sample.boxes)))]]
        length = max(float(box.lengths[0]), 1.0)
        zoom = self._plan.scale * self._between(0.75, 1.4)
        if self._rng.random() < source.resized:
            zoom = self._any_zoom(length, source)
        elif length * zoom > _HALVED_FROM * self._longest:
            zoom = self._between(_HALVED_FROM / 2.4, 1) * self._longest / length
        return box.centres[0], zoom

    def _anywhere(self, sample: Sample, source: Source) -> tuple[Floats, float]:
        """Any point of any pyramid level. It is resized as often as insects are, or softness would give them away."""
        point = self._rng.random(2) * (sample.width, sample.height)
        if self._rng.random() < source.resized:
            return point, self._any_zoom(source.typical_length or source.shortest * 2, source)
        halvings = math.log2(max(sample.width, sample.height) * self._plan.scale / self._longest)
        depth = min(self._rng.geometric(0.6) - 1, max(0, math.floor(halvings) - 1))
        return point, self._plan.scale / 2.0**depth * self._between(0.75, 1.4)

    def _any_zoom(self, length: float, source: Source) -> float:
        return min(self._between(source.shortest, self._longest) / length, _MAX_ENLARGEMENT * self._plan.scale)

    def _between(self, low: float, high: float) -> float:
        return math.exp(self._rng.uniform(math.log(low), math.log(high)))


class PlainSampler(CropSampler):
    """Windows of the photos as they are, half of them mirrored."""

    def _crop(self, source: Source, size: int) -> Crop:
        rng, zoom = self._rng, self._plan.scale
        photo = self._pools[source].draw(rng, by_boxes=False)
        sides = np.array([photo.sample.width, photo.sample.height]) * zoom
        start = np.floor(rng.random(2) * (np.maximum(sides - size, 0) + 1))
        if rng.random() < 0.5:
            affine = Affine(np.diag([zoom, zoom]), -start)
        else:
            affine = Affine(np.diag([-zoom, zoom]), np.array([sides[0], 0]) - start)
        return Crop(*cut_crop(photo, affine, size), photo.sample.unsought, zoom)
