"""A photo at several sizes, and in the light that a network expects."""

from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from greenfly.core.boxes import Pixels
from greenfly.images.colour import to_srgb
from greenfly.images.formats import open_image
from greenfly.images.read import read_header, read_photo, turn_upright

SAMPLES_A_SIDE = 170
BRIGHT_ENOUGH, MOST_GAIN = 140, 5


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
        step = max(round(max(self.width, self.height) / SAMPLES_A_SIDE), 1)
        red, green, blue = self.at(1)[::step, ::step].reshape(-1, 3).T
        gain = BRIGHT_ENOUGH / max(float(np.quantile(np.maximum(np.maximum(red, green), blue), 0.98)), 1)
        if gain <= 1:
            return self
        return Pyramid(np.asarray(cv2.convertScaleAbs(self.at(1), alpha=min(gain, MOST_GAIN)), np.uint8))


def halve(pixels: Pixels) -> Pixels:
    """Average each 2 x 2 block. An odd last row or column is dropped, so that coordinates halve exactly."""
    height, width = max(pixels.shape[0] // 2, 1), max(pixels.shape[1] // 2, 1)
    even = pixels[: 2 * height, : 2 * width]
    return np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def read_reduced(path: Path, side: int) -> Pixels:
    """The upright photo, reduced until its long side is at most `side`. A JPEG is not decoded in full."""
    header = read_header(path)
    shrink = max(step for step in (1, 2, 4, 8) if step == 1 or max(header.width, header.height) >= step * side)
    # Any other kind of file, and any fault, is left to the full reader.
    with suppress(ValueError, OSError), path.open("rb") as file:
        if (image := open_image(file)) and image.format == "JPEG" and image.mode != "CMYK":
            file.seek(0)
            width, height = image.width // shrink, image.height // shrink
            stored = simplejpeg.decode_jpeg(file.read(), min_width=width, min_height=height, strict=True)
            return reduced(turn_upright(to_srgb(stored, image), header.orientation), side)
    return reduced(read_photo(path).pixels, side)


def reduced(pixels: Pixels, side: int) -> Pixels:
    height, width = pixels.shape[:2]
    scale = min(side / max(width, height), 1)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    while len(pixels) >= 2 * size[1] and pixels.shape[1] >= 2 * size[0]:
        pixels = halve(pixels)  # several times quicker than any other ratio
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)


def _resize(pixels: Pixels, scale: float) -> Pixels:
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=method), np.uint8)
