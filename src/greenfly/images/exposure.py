"""How bright a photo is, and making up for dim light."""

import cv2
import numpy as np

from greenfly.core.boxes import Pixels

_SAMPLES_A_SIDE = 170
_MOST_GAIN = 5


def colour_samples(pixels: Pixels) -> Pixels:
    """Red, green and blue on a coarse grid, (3, N)."""
    step = max(round(max(pixels.shape[:2]) / _SAMPLES_A_SIDE), 1)
    return pixels[::step, ::step].reshape(-1, 3).T


def brightness(samples: Pixels) -> float:
    """What the brightest fiftieth reaches, from 0 to 255. A black backdrop does not lower it."""
    return float(np.quantile(np.maximum(np.maximum(samples[0], samples[1]), samples[2]), 0.98))


def brightened(pixels: Pixels, wanted: float) -> Pixels:
    """The same pixels, if they are that bright already."""
    gain = min(wanted / max(brightness(colour_samples(pixels)), 1), _MOST_GAIN)
    return np.asarray(cv2.convertScaleAbs(pixels, alpha=gain), np.uint8) if gain > 1 else pixels
