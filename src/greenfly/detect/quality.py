"""Whether a count can be trusted, so that a poor photo never passes as a clean leaf.

A small network says whether most insects would be lost, and why. It has learned that from spoiled photos and the counts
that they got. It sees how light and detail are spread over the photo's blocks, so one stamp or lamp does not sway it.
With the encoder, linear probes on the whole photo add `no plant`, and `unsure` where it looks worse than its count.
"""

import io
import math
from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.core.ranges import ALL, doubts
from greenfly.core.result import Quality
from greenfly.detect.nms import above_thresholds
from greenfly.images.pyramid import Pyramid, halve

VERDICTS: tuple[Quality, ...] = ("ok", "too dark", "overexposed", "blurred", "too far", "unsure")
"""The network's outputs."""

LOW_COUNT = 10
"""A higher count is never called `unsure` for its doubt, which its range shows."""

_ARRAYS = ("hidden", "hidden_biases", "output", "output_biases", "most_risk", "probes", "probe_biases", "miss")
_SMALLEST_SIDE = 16
_WORKING_SIDE = 1024  # Larger photos are judged reduced, as their insects are large too.
_LARGEST_LEARNED = 3_000
_BLOCKS = 8
_QUANTILES = (0.1, 0.35, 0.6, 0.8, 0.95)
_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))


class Judgement(NamedTuple):
    quality: Quality
    risk: float
    """The chance that most insects are lost."""


class Probes(NamedTuple):
    """Log odds that the whole photo shows no plant, and that it shows a colony of small aphids."""

    no_plant: float
    infested: float


class QualityNetwork:
    def __init__(self, packed: bytes) -> None:
        with np.load(io.BytesIO(packed)) as arrays:
            self._weights: dict[str, Floats] = {name: arrays[name] for name in _ARRAYS}

    def judge(self, photo: Pyramid, found: Boxes, thresholds: Mapping[str, float], scene: Floats | None) -> Judgement:
        """`scene` is the encoder's description of the whole photo, if there is one."""
        if min(photo.width, photo.height) < _SMALLEST_SIDE:
            return Judgement("too small", 1)
        chances = self.chances(measure(photo, found, thresholds))
        risk = 1 - float(chances[0])
        if risk > self._weights["most_risk"]:
            return Judgement(VERDICTS[1 + int(chances[1:].argmax())], risk)
        if scene is not None:
            no_plant, infested = self.probes(scene)
            if no_plant > 0:
                return Judgement("no plant", risk)
            is_low = len(above_thresholds(found, thresholds)) < LOW_COUNT
            if is_low and signs_of_a_miss(infested, found, thresholds) @ self._weights["miss"] > 0:
                return Judgement("unsure", risk)
        return Judgement("ok", risk)

    def probes(self, scene: Floats) -> Probes:
        return Probes(*(scene @ self._weights["probes"] + self._weights["probe_biases"]).tolist())

    def chances(self, measures: Floats) -> Floats:
        """Of each of `VERDICTS`, as the mean of a few perceptrons."""
        weights = self._weights
        hidden = np.maximum(np.einsum("f,nfh->nh", measures, weights["hidden"]) + weights["hidden_biases"], 0)
        logits = np.einsum("nh,nhv->nv", hidden, weights["output"]) + weights["output_biases"]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        chances: Floats = (odds / odds.sum(axis=1, keepdims=True)).mean(axis=0)
        return chances


def signs_of_a_miss(infested: float, found: Boxes, thresholds: Mapping[str, float]) -> Floats:
    """How infested the photo looks, its near misses and its count, for a logistic regression."""
    return np.array(
        [infested, *np.log1p([doubts(found, thresholds)[ALL], len(above_thresholds(found, thresholds))]), 1]
    )


def measure(photo: Pyramid, found: Boxes, thresholds: Mapping[str, float]) -> Floats:
    """What the network sees. Colour is left out, since it would tell sets of photos apart."""
    scale = 0.5 ** max(math.ceil(math.log2(max(photo.width, photo.height) / _WORKING_SIDE)), 0)
    pixels, counted = photo.at(scale), above_thresholds(found, thresholds)
    blocks = _block_measures(pixels)
    inner = blocks[:, 1:-1, 1:-1].reshape(len(blocks), -1)
    spread = [*np.quantile(blocks.reshape(len(blocks), -1), _QUANTILES, axis=1), np.quantile(inner, 0.95, axis=1)]
    length = float(np.median(counted.lengths)) if len(counted) else 0
    sureness = np.sort((counted.scores - min(thresholds.values())) / (1.01 - min(thresholds.values())))[-3:].sum()
    finds = [min(len(counted), 30), min(doubts(found, thresholds)[ALL], 60), length, max(sureness, 0)]
    size = min(math.sqrt(photo.width * photo.height), _LARGEST_LEARNED)
    return np.concatenate([*spread, np.log1p([*finds, size])]).astype(np.float32)


def _block_measures(pixels: Pixels) -> Floats:
    """(measures, rows, columns): light, detail in three octaves, its peaks, and how much it depends on direction."""
    coarse = pixels[::4, ::4]
    brightest = np.maximum(np.maximum(coarse[..., 0], coarse[..., 1]), coarse[..., 2])
    light = [
        _means(brightest),
        _means(np.minimum(coarse[..., 0], coarse[..., 2])),
        _means(255 * (coarse[..., 1] > 249)),
    ]
    grey, detail, peaks, evenness = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8), [], [], []
    for octave in range(3):
        curvature = cv2.convertScaleAbs(cv2.Laplacian(grey, cv2.CV_16S))
        detail.append(np.log(_means(curvature) + 0.3))
        peaks.append(np.log(_in_blocks(curvature).max(axis=1).max(axis=2) + 2.0))
        if octave:
            # Shake smears one direction only.
            framed, (height, width) = cv2.copyMakeBorder(grey, 1, 1, 1, 1, cv2.BORDER_REPLICATE), grey.shape
            moved = (framed[1 + y : 1 + y + height, 1 + x : 1 + x + width] for y, x in _DIRECTIONS)
            slopes = np.log([_means(cv2.absdiff(grey, each)) + 0.2 for each in moved])
            evenness += [slopes.min(axis=0), np.ptp(slopes, axis=0)]
        grey = halve(grey)
    contrasts = [*np.diff(detail, axis=0), *np.diff(peaks, axis=0), *np.subtract(peaks, detail)]
    return np.array([*np.log(np.add(light, 4)), *detail, *peaks, *contrasts, *evenness])


def _means(values: np.ndarray) -> Floats:
    blocks = _in_blocks(values)
    means: Floats = blocks.sum(axis=1, dtype=np.uint32).sum(axis=2) / (blocks.shape[1] * blocks.shape[3])
    return means


def _in_blocks(values: np.ndarray) -> np.ndarray:
    """(block row, row, block column, column). A side that is shorter than the blocks are many is repeated."""
    for axis in np.flatnonzero(np.less(values.shape, _BLOCKS)).tolist():
        values = values.repeat(_BLOCKS, axis)
    rows, columns = values.shape[0] // _BLOCKS, values.shape[1] // _BLOCKS
    return values[: rows * _BLOCKS, : columns * _BLOCKS].reshape(_BLOCKS, rows, _BLOCKS, columns)
