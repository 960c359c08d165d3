"""A photo at several sizes, and in the light that a network expects."""

import cv2
import numpy as np

from greenfly.core.boxes import Pixels

_SAMPLES_A_SIDE = 170
_BRIGHT_ENOUGH, _MOST_GAIN = 140, 5


class Pyramid:
    """Makes each size once, when it is first asked for."""

    def __init__(self, pixels: Pixels) -> None:
        self.height, self.width = pixels.shape[:2]
        self._levels = {1.0: pixels}

    def at(self, scale: float) -> Pixels:
        """The photo with every coordinate multiplied by `scale`."""
        if scale not in self._levels:
            self._levels[scale] = halve(self.at(2 * scale)) if scale <= 0.5 else _resize(self._levels[1], scale)
        return self._levels[scale]

    def brightened(self) -> "Pyramid":
        """Itself, unless its brightest fiftieth is dim. A black backdrop does not lower that."""
        step = max(round(max(self.width, self.height) / _SAMPLES_A_SIDE), 1)
        red, green, blue = self.at(1)[::step, ::step].reshape(-1, 3).T
        gain = _BRIGHT_ENOUGH / max(float(np.quantile(np.maximum(np.maximum(red, green), blue), 0.98)), 1)
        if gain <= 1:
            return self
        return Pyramid(np.asarray(cv2.convertScaleAbs(self.at(1), alpha=min(gain, _MOST_GAIN)), np.uint8))


def halve(pixels: Pixels) -> Pixels:
    """Average each 2 x 2 block. An odd last row or column is dropped, so that coordinates halve exactly."""
    height, width = max(pixels.shape[0] // 2, 1), max(pixels.shape[1] // 2, 1)
    even = pixels[: 2 * height, : 2 * width]
    return np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def _resize(pixels: Pixels, scale: float) -> Pixels:
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=method), np.uint8)
