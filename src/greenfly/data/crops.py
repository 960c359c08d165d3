"""Training crops. Most hold insects, which is why a model learns in minutes; the rest are bare or once fooled it."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.core.plan import RunPlan
from greenfly.core.sample import Sample
from greenfly.data.camera_effects import vary_camera
from greenfly.data.pool import Loaded, PhotoPool, pyramid_bytes
from greenfly.data.warp import View, cut_crop, random_view

Edit = Callable[[Pixels, Boxes, np.random.Generator], Boxes]
"""Changes a crop's pixels in place, and gives its new boxes."""

_SHORTEST = 6
_MAX_ENLARGEMENT = 4.5
_REMEMBERED = 1500


@dataclass(frozen=True, eq=False)
class Source:
    """One set of training photos, and how to draw from it."""

    samples: Sequence[Sample]
    labels: tuple[str, ...]
    """The labels that were looked for in these photos. Others may be there unmarked."""
    share: float = 1.0
    bare: float = 0.25
    """The share of crops taken anywhere, rather than around an insect."""
    resized: float = 0.15
    """The share of crops that show an insect at any size that the network handles, rather than near its own."""
    hue: float = 5.0
    edit: Edit | None = None


class Place(NamedTuple):
    sample: Sample
    point: Floats
    zoom: float


class Crop(NamedTuple):
    pixels: Pixels
    boxes: Boxes
    source: Source
    sample: Sample
    view: View
    explores: bool
    """Whether a false alarm here would be news."""

    @property
    def faint(self) -> NDArray[np.bool_]:
        """The boxes that zooming out has shrunk to specks."""
        return (self.boxes.lengths < _SHORTEST) & (self.view.zoom < 0.7)


class CropSampler:
    def __init__(self, sources: Sequence[Source], plan: RunPlan, memory: float, seed: int) -> None:
        self._sources, self._plan, self._rng = sources, plan, np.random.default_rng(seed)
        first_level = max(0, math.floor(-math.log2(plan.scale)))
        needs = [pyramid_bytes(source.samples) for source in sources]
        self._pools = {
            source: PhotoPool(source.samples, memory * need / sum(needs), first_level, self._rng)
            for source, need in zip(sources, needs, strict=True)
        }
        self._false_alarms: dict[Source, deque[Place]] = {source: deque(maxlen=_REMEMBERED) for source in sources}
        self._shares = np.array([source.share for source in sources]) / sum(source.share for source in sources)

    def batch(self, count: int, size: int) -> list[Crop]:
        chosen = self._rng.choice(len(self._sources), count, p=self._shares)
        return [self._crop(self._sources[index], size) for index in chosen]

    def remember_false_alarm(self, crop: Crop, point: Floats) -> None:
        """Come back to this point of a crop, where the model saw something that is not there."""
        self._false_alarms[crop.source].append(Place(crop.sample, crop.view.in_photo(point), crop.view.zoom))

    def _crop(self, source: Source, size: int) -> Crop:
        rng, pool = self._rng, self._pools[source]
        wants_insect = rng.random() >= source.bare
        revisit = None if wants_insect else self._revisit(source)
        if revisit:
            photo, point, zoom = revisit
        else:
            photo = pool.draw(rng, by_boxes=wants_insect)
            wants_insect = wants_insect and len(photo.sample.boxes) > 0
            point, zoom = self._at_insect(photo.sample, source) if wants_insect else self._anywhere(photo.sample, size)
        view = random_view(rng, point, rng.uniform(0.15, 0.85, 2) * size, zoom)
        pixels, boxes = cut_crop(photo, view, size)
        if source.edit:
            boxes = source.edit(pixels, boxes, rng)
        pixels = vary_camera(pixels, rng, source.hue)
        return Crop(pixels, boxes, source, photo.sample, view, explores=not revisit and not len(boxes))

    def _revisit(self, source: Source) -> tuple[Loaded, Floats, float] | None:
        places = self._false_alarms[source]
        if self._rng.random() >= min(0.45, len(places) / 200):
            return None
        place = places[self._rng.integers(len(places))]
        photo = self._pools[source].get(place.sample)
        return photo and (photo, place.point, place.zoom * self._between(0.85, 1.18))

    def _at_insect(self, sample: Sample, source: Source) -> tuple[Floats, float]:
        box = sample.boxes[[int(self._rng.integers(len(sample.boxes)))]]
        plan, length = self._plan, max(float(box.lengths[0]), 1.0)
        zoom = plan.scale * self._between(0.75, 1.4)
        if self._rng.random() < source.resized:
            zoom = min(self._between(_SHORTEST, plan.max_length) / length, _MAX_ENLARGEMENT * plan.scale)
        elif length * zoom > 0.8 * plan.max_length:
            zoom = self._between(plan.min_length, plan.max_length) / length
        return box.centres[0], zoom

    def _anywhere(self, sample: Sample, size: int) -> tuple[Floats, float]:
        """Any point of any pyramid level that fills a crop, and now and then an enlargement."""
        deepest = max(0, math.floor(math.log2(max(sample.width, sample.height) * self._plan.scale / size)))
        depth = -1 if self._rng.random() < 0.1 else min(self._rng.geometric(0.6) - 1, deepest)
        point = self._rng.random(2) * (sample.width, sample.height)
        return point, self._plan.scale / 2.0**depth * self._between(0.75, 1.4)

    def _between(self, low: float, high: float) -> float:
        return math.exp(self._rng.uniform(math.log(low), math.log(high)))
