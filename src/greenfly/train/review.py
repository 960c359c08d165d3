"""Pauses in training, in which the model counts whole photos: to see how good it is, and where it is fooled."""

import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from greenfly.core.boxes import Boxes
from greenfly.core.geometry import iou, overlapping_pairs
from greenfly.core.sample import Dataset, Sample
from greenfly.counting.find import find_insects
from greenfly.counting.runtime import Runtime
from greenfly.counting.stream import stream
from greenfly.data.crops import CropSampler, Source
from greenfly.data.pool import Loaded, PhotoPool
from greenfly.evaluate.precision import average_precision
from greenfly.images.pyramid import Pyramid
from greenfly.nn.detector import Detector
from greenfly.train.export import float_graph

Finder = Callable[[Loaded], Boxes]

_FLOOR = 0.1
_ALARMS_PER_PHOTO = 25
_NEAR_MISS = 0.15  # A find with this IoU is a poor box on a real insect, not a false alarm.
_WATCHED_PIXELS = 12e6


def finder_of(detector: Detector, labels: Sequence[str]) -> Finder:
    """Counting with the float graph, which is several times quicker than with torch."""
    runtime, plan = Runtime(float_graph(detector).SerializeToString()), detector.head.plan

    def find(photo: Loaded) -> Boxes:
        depth = min(photo.levels)
        from_level = replace(plan, scale=plan.scale * 2**depth)
        found = find_insects(Pyramid(photo.levels[depth]), runtime, from_level, labels, _FLOOR, runtime.executor.map)
        return found.with_corners(found.corners * 2**depth)

    return find


class FalseAlarmHunt:
    """Works through the training photos, a few at each pause. Random crops would seldom meet the rare look-alike."""

    def __init__(self, sampler: CropSampler, seed: int) -> None:
        self._sampler, self._rng = sampler, np.random.default_rng(seed)
        self._visits: dict[Sample, int] = {}

    def go_on(self, find: Finder, seconds: float) -> None:
        def search(item: tuple[Source, Loaded]) -> tuple[Source, Sample, Boxes]:
            source, photo = item
            return source, photo.sample, false_alarms(find(photo), photo.sample.boxes)[:_ALARMS_PER_PHOTO]

        photos = self._sampler.photos_at_hand()
        photos.sort(key=lambda item: self._visits.get(item[1].sample, 0) + self._rng.random())
        end = time.monotonic() + seconds
        for source, sample, alarms in stream(search, itertools.takewhile(lambda _: time.monotonic() < end, photos)):
            self._sampler.remember_false_alarms(source, sample, alarms)
            self._visits[sample] = self._visits.get(sample, 0) + 1


class Watch:
    """AP50 on the same few validation photos of each set, quick enough to take at every pause."""

    def __init__(self, validation: Sequence[Dataset], scale: float) -> None:
        self._sets = []
        for dataset in validation:
            samples = [sample for sample in dataset.samples if len(sample.boxes)]
            pixels = np.cumsum([sample.width * sample.height * scale**2 for sample in samples])
            if watched := samples[: np.searchsorted(pixels, _WATCHED_PIXELS) + 1]:
                self._sets.append(PhotoPool(watched, np.inf, scale, np.random.default_rng(0)).held)

    def score(self, find: Finder) -> float:
        scores = [
            average_precision(list(stream(find, photos)), [photo.sample.boxes for photo in photos])
            for photos in self._sets
        ]
        return float(np.mean(scores or 0))


def false_alarms(found: Boxes, truth: Boxes) -> Boxes:
    finds, true = overlapping_pairs(found.corners, truth.corners)
    near = finds[iou(found.corners[finds], truth.corners[true]) >= _NEAR_MISS]
    return found[np.setdiff1d(np.arange(len(found)), near)]
