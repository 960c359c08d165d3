"""A small copy of a photo, read without decoding all of a JPEG."""

from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from greenfly.core.boxes import Pixels
from greenfly.images.pyramid import halve
from greenfly.images.read import read_header, read_photo, turn_upright


def read_reduced(path: Path, side: int) -> Pixels:
    """The upright photo, reduced until its long side is at most `side`."""
    header = read_header(path)
    shrink = max(step for step in (1, 2, 4, 8) if step == 1 or max(header.width, header.height) >= step * side)
    try:
        data = path.read_bytes()
        height, width, colours, _ = simplejpeg.decode_jpeg_header(data)
        if colours in ("CMYK", "YCCK"):
            raise ValueError("only the full reader knows inks")
        stored = simplejpeg.decode_jpeg(data, min_width=width // shrink, min_height=height // shrink, strict=True)
        pixels = turn_upright(stored, header.orientation)
    except (ValueError, OSError):  # another format, or a fault, which the full reader explains
        pixels = read_photo(path).pixels
    return reduced(pixels, side)


def reduced(pixels: Pixels, side: int) -> Pixels:
    height, width = pixels.shape[:2]
    scale = min(side / max(width, height), 1)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    while len(pixels) >= 2 * size[1] and pixels.shape[1] >= 2 * size[0]:
        pixels = halve(pixels)  # several times quicker than any other ratio
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
