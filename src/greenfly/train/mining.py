"""Counting whole photos during training: for hard negative mining, and for validation."""

import itertools
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.core.geometry import overlaps
from greenfly.core.model import RunPlan
from greenfly.core.sample import Dataset, Sample
from greenfly.core.stream import stream
from greenfly.data.crops import CropSampler, Source
from greenfly.data.pool import Loaded, PhotoPool
from greenfly.detect import multiscale
from greenfly.detect.runtime import Device
from greenfly.detect.tiles import Network
from greenfly.evaluate.precision import average_precision
from greenfly.images.pyramid import Pyramid
from greenfly.nn.detector import Detector
from greenfly.train.export import float_graph

Detect = Callable[[Pixels, float], Boxes]
"""Takes a picture and the size of its first pyramid level."""

_FLOOR = 0.2
_ENLARGED_TO = 48
_WINDOW = 1024
_NEGATIVES_PER_PHOTO = 20
_NEAR_MISS = 0.15  # A detection with this IoU is a poor box on a real insect, not a false positive.
_VALIDATED_PIXELS = 12e6


def detect_with(detector: Detector, labels: Sequence[str]) -> Detect:
    """Counting with the float graph, which is several times quicker than with torch."""
    device, plan = Device(), replace(detector.head.plan, merge="nms", any_camera=False)
    network = Network(
        device.load_for_tiles(float_graph(detector).SerializeToString()), plan.strides, labels, device.map
    )
    return lambda pixels, scale: multiscale.detect(Pyramid(pixels), network, plan, _FLOOR, scale)


class HardNegativeMiner:
    """Works through the training photos, a few at a time. Random crops would seldom meet the rare look-alike."""

    def __init__(self, sampler: CropSampler, plan: RunPlan, seed: int) -> None:
        self._sampler, self._plan, self._rng = sampler, plan, np.random.default_rng(seed)
        self._visits: dict[tuple[Sample, int], int] = {}

    def mine(self, detect: Detect, seconds: float, unsought: Collection[str] = ()) -> None:
        """A find of an `unsought` label may well be true."""

        def search(item: tuple[Source, Loaded, int]) -> tuple[Source, Sample, Boxes, int]:
            source, photo, enlargement = item
            window = self._rng.random(2) if enlargement > 1 else None
            found = _detections_in(photo, detect, self._plan.scale * enlargement, window)
            found = found[np.isin(found.labels, list(unsought), invert=True)]
            return source, photo.sample, false_positives(found, photo.sample.boxes)[:_NEGATIVES_PER_PHOTO], enlargement

        # Small insects are also learned enlarged, as a better camera would show them, and so must their look-alikes.
        searches = [
            (source, photo, enlargement)
            for source, photo in self._sampler.loaded_photos()
            if source.mined
            for enlargement in (1, 2, 4)
            if enlargement == 1
            or (source.typical_length or _ENLARGED_TO / 2) * self._plan.scale * enlargement <= _ENLARGED_TO
        ]
        searches.sort(key=lambda item: self._visits.get((item[1].sample, item[2]), 0) + self._rng.random())
        end = time.monotonic() + seconds
        in_time = itertools.takewhile(lambda _: time.monotonic() < end, searches)
        for source, sample, negatives, enlargement in stream(search, in_time):
            self._sampler.remember_hard_negatives(source, sample, negatives, enlargement)
            self._visits[sample, enlargement] = self._visits.get((sample, enlargement), 0) + 1


class Validator:
    """AP50 on the same few validation photos of each set, quick enough to take often."""

    def __init__(self, validation: Sequence[Dataset], scale: float) -> None:
        self._sets, self._scale = [], scale
        for dataset in validation:
            samples = [sample for sample in dataset.samples if len(sample.boxes)]
            pixels = np.cumsum([sample.width * sample.height * scale**2 for sample in samples])
            if chosen := samples[: np.searchsorted(pixels, _VALIDATED_PIXELS) + 1]:
                self._sets.append(PhotoPool(chosen, np.inf, scale, np.random.default_rng(0)).held)

    def score(self, detect: Detect) -> float:
        scores = []
        for photos in self._sets:
            found = list(stream(lambda photo: _detections_in(photo, detect, self._scale), photos))
            scores.append(average_precision(found, [photo.sample.boxes for photo in photos]))
        return float(np.mean(scores or 0))


def false_positives(found: Boxes, truth: Boxes) -> Boxes:
    indices, _, overlap = overlaps(found.corners, truth.corners)
    near = indices[overlap >= _NEAR_MISS]
    return found[np.setdiff1d(np.arange(len(found)), near)]


def _detections_in(photo: Loaded, detect: Detect, scale: float, window: Floats | None = None) -> Boxes:
    """In the whole photo, or in a window of bounded cost that lies this far across and down, from 0 to 1."""
    depth = min(photo.levels)
    pixels, scale, left, top = photo.levels[depth], scale * 2**depth, 0, 0
    if window is not None:
        side = int(_WINDOW / scale)
        left, top = (window * np.maximum(np.subtract(pixels.shape[1::-1], side), 0)).astype(int)
        pixels = pixels[top : top + side, left : left + side]
    found = detect(pixels, scale)
    return found.with_corners((found.corners + np.array([left, top, left, top])) * 2**depth)
