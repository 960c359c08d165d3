"""A small copy of a photo, read without decoding all of a JPEG."""

from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from greenfly.core.boxes import Pixels
from greenfly.images.colour import to_srgb
from greenfly.images.formats import open_image
from greenfly.images.pyramid import halve
from greenfly.images.read import read_header, read_photo, turn_upright


def read_reduced(path: Path, side: int) -> Pixels:
    """The upright photo, reduced until its long side is at most `side`."""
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
