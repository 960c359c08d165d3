"""Other light and other cameras, so that a model cannot tell sets of photos apart by their look."""

import math

import cv2
import numpy as np
import simplejpeg

from greenfly.core.boxes import Floats, Pixels

_TO_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])
_FROM_YIQ = np.linalg.inv(_TO_YIQ)
_GROW_LIGHT = np.array([1.1, 0.55, 1.1])


def vary_camera(pixels: Pixels, rng: np.random.Generator, hue: float) -> Pixels:
    """Random colour, sharpness, noise and compression. `hue` is the deviation of the turn of hues, in degrees."""
    varied = cv2.transform(pixels, _random_colour_matrix(rng, hue))
    chance = rng.random()
    if chance < 0.12:
        varied = cv2.GaussianBlur(varied, (5, 5), rng.uniform(0.4, 1.0))
    elif chance < 0.24:
        amount = rng.uniform(0.3, 1.0)
        varied = cv2.addWeighted(varied, 1 + amount, cv2.GaussianBlur(varied, (5, 5), 1.0), -amount, 0)
    if rng.random() < 0.14:
        # The strongest is that of a dim photo, once it is brightened.
        noise = rng.standard_normal(pixels.shape, np.float32) * np.float32(math.exp(rng.uniform(0.3, 2.7)))
        varied = cv2.add(varied, noise, dtype=cv2.CV_8U)
    if rng.random() < 0.25:
        varied = simplejpeg.decode_jpeg(simplejpeg.encode_jpeg(varied, int(rng.integers(45, 96)), "RGB", "420"))
    return np.asarray(varied, np.uint8)


def softened(pixels: Pixels, factor: float, rng: np.random.Generator) -> Pixels:
    """As from the web: reduced `factor` times, perhaps sharpened, compressed, and enlarged again."""
    small = cv2.resize(pixels, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    amount = max(rng.uniform(-0.8, 1.2), 0)
    small = cv2.addWeighted(small, 1 + amount, cv2.GaussianBlur(small, (5, 5), 1.0), -amount, 0)
    small = simplejpeg.decode_jpeg(simplejpeg.encode_jpeg(small, int(rng.integers(55, 96)), "RGB", "420"))
    method = cv2.INTER_CUBIC if rng.random() < 0.5 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(small, pixels.shape[1::-1], interpolation=method), np.uint8)


def _random_colour_matrix(rng: np.random.Generator, hue: float) -> Floats:
    turn, saturation = math.radians(rng.normal(0, hue)), math.exp(rng.normal(0, 0.2))
    cos, sin = saturation * math.cos(turn), saturation * math.sin(turn)
    mix = _FROM_YIQ @ np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]]) @ _TO_YIQ
    gains = np.exp(rng.normal(0, 0.05, 3) + rng.normal(-0.03, 0.15))
    contrast = math.exp(rng.normal(0, 0.12))
    chance = rng.random()
    if chance < 0.07:
        gains *= rng.uniform(0.25, 0.7)
    elif chance < 0.14:
        gains *= _GROW_LIGHT ** rng.uniform(0.4, 1.7)
    matrix: Floats = np.column_stack([mix * contrast, np.full(3, 120 * (1 - contrast))]) * gains[:, None]
    return matrix
