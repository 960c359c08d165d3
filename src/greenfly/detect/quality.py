"""Whether a photo is good enough to count, so that a bad one never passes as a clean leaf.

The limits lie where about half the aphids are lost: see benchmarks/quality_limits.py.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.core.plan import RunPlan
from greenfly.core.result import Quality
from greenfly.images.exposure import brightness, colour_samples
from greenfly.images.pyramid import Pyramid

DARKEST, DARKEST_IF_BRIGHTENED = 40, 20
MOST_BURNT = 0.1
MOST_BLUR = 1.5
SHORTEST = 5.7

_WORKING_SIDE = 1024
_SMALLEST_SIDE = 16
_BLUR_PER_LENGTH = 0.04  # Insects this much longer than the blur are plain to see, and are no mere smears.
_FEWEST_TO_JUDGE_DISTANCE = 5
_PROBE_BLUR = 2.0
_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))


class Measures(NamedTuple):
    brightness: float
    burnt: float
    """The share of the photo, white paper apart, whose green is at the sensor's limit."""
    blur: float
    """The width of the sharpest edges, as a Gaussian's deviation, in pixels at the working size."""
    scale: float
    """The working size against the photo's. Large photos are judged reduced, as their insects are large too."""


def judge_quality(photo: Pyramid, counted: Boxes, plan: RunPlan) -> Quality:
    if min(photo.width, photo.height) < _SMALLEST_SIDE:
        return "too small"
    measures = measure(photo)
    length = float(np.median(counted.lengths)) if len(counted) else 0.0
    if measures.brightness < (DARKEST_IF_BRIGHTENED if plan.brightens_to else DARKEST):
        return "too dark"
    if measures.burnt > MOST_BURNT:
        return "overexposed"
    if measures.blur > max(MOST_BLUR, _BLUR_PER_LENGTH * length * measures.scale):
        return "blurred"
    # A model that enlarges photos sees nothing new, but one that reduces them sees less.
    if len(counted) >= _FEWEST_TO_JUDGE_DISTANCE and length * min(plan.scale, 1) < SHORTEST:
        return "too far"
    return "ok"


def measure(photo: Pyramid) -> Measures:
    scale = 0.5 ** max(math.ceil(math.log2(max(photo.width, photo.height) / _WORKING_SIDE)), 0)
    pixels = photo.at(scale)
    red, green, blue = samples = colour_samples(pixels)
    coloured = green[np.minimum(red, blue) < 240]
    burnt = np.mean(coloured >= 250) if len(coloured) else 1.0
    return Measures(brightness(samples), float(burnt), _blur(pixels), scale)


def _blur(pixels: Pixels) -> float:
    """Blurring a sharp edge flattens it much, and a soft one little. A shaken photo is soft in one direction only."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    probe = np.asarray(cv2.GaussianBlur(grey, (9, 9), _PROBE_BLUR), np.float32)
    flattening = min(_steepest(grey, *step) / max(_steepest(probe, *step), 0.5) for step in _DIRECTIONS)
    return _PROBE_BLUR / math.sqrt(max(flattening**2 - 1, 1e-4))


def _steepest(grey: Floats, down: int, across: int) -> float:
    """A few edges are enough: in a close-up, most of a good photo is out of focus."""
    height, width = grey.shape
    if min(height, width) < 3:
        return 0.0
    slopes = cv2.absdiff(grey[1 + down : height - 1 + down, 1 + across : width - 1 + across], grey[1:-1, 1:-1])
    rows = np.sort(slopes.max(axis=1))
    return float(rows[-(len(rows) // 20 + 1) :].mean())
