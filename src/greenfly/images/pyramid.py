"""A photo at several sizes."""

import cv2
import numpy as np

from greenfly.core.boxes import Pixels


def halve(pixels: Pixels) -> Pixels:
    """Average each 2 x 2 block. An odd last row or column is dropped, so that coordinates halve exactly."""
    height, width = max(pixels.shape[0] // 2, 1), max(pixels.shape[1] // 2, 1)
    even = pixels[: 2 * height, : 2 * width]
    return np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def rescale(pixels: Pixels, scale: float) -> Pixels:
    """Resize so that every coordinate is multiplied by `scale`."""
    while scale <= 0.5:
        pixels, scale = halve(pixels), scale * 2
    if scale == 1 or min(pixels.shape[:2]) * scale < 1:
        return pixels
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=method), np.uint8)
