"""Telling sticky boards and water pans from leaves, most of which are a less pure yellow."""

import numpy as np
from numpy.typing import NDArray

from greenfly.core.boxes import Boxes, Pixels
from greenfly.images.exposure import colour_samples

_AROUND = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
_LEAST_SHARE = 0.2


def shows_a_trap(pixels: Pixels) -> bool:
    return bool(_is_yellow(colour_samples(pixels)).mean() >= _LEAST_SHARE)


def on_a_trap(found: Boxes, pixels: Pixels) -> NDArray[np.bool_]:
    points = found.centres + _AROUND[:, None] * found.lengths[:, None]
    x, y = points.clip(0, np.array(pixels.shape[1::-1]) - 1).astype(np.intp).T
    return _is_yellow(pixels[y, x].mean(axis=1).T)


def _is_yellow(colours: NDArray[np.number]) -> NDArray[np.bool_]:
    red, green, blue = colours
    is_yellow: NDArray[np.bool_] = (red > 0.65 * green) & (blue < 0.5 * np.minimum(red, green))
    return is_yellow
