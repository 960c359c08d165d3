"""Whether a photo has more pixels than detail, as after a digital zoom or an enlarged export."""

import cv2
import numpy as np

from greenfly.core.boxes import Floats, Pixels
from greenfly.images.pyramid import Pyramid

_BLOCK = 32  # In pixels of the coarser picture.
# In a sharp photo some block has about as much curvature at half size as at a quarter. Enlarged twice, none has half.
_SHARP = 0.45
# Noise in a flat block would pass for detail. It is allowed this share of the photo's mean curvature, and JPEG's own.
_NOISE_SHARE, _JPEG_NOISE = 0.15, 3


def lacks_detail(photo: Pyramid, scale: float) -> bool:
    """Whether halving the photo at `scale` would lose nothing, in any part of it."""
    fine, coarse = photo.at(scale / 2), photo.at(scale / 4)
    rows, columns = coarse.shape[0] // _BLOCK, coarse.shape[1] // _BLOCK
    if min(rows, columns) < 4:
        return False
    needed = _curvature(coarse, columns, rows)
    if needed.mean() < _JPEG_NOISE:
        return False  # A blank sheet gives nothing to judge by, and its few specks may be the insects.
    needed = _SHARP * (needed + _NOISE_SHARE * needed.mean() + _JPEG_NOISE)
    # Row by row, since most photos show their detail in the first.
    strips = np.array_split(fine, rows)
    return all((_curvature(strip, columns, 1) < row).all() for strip, row in zip(strips, needed, strict=True))


def _curvature(pixels: Pixels, columns: int, rows: int) -> Floats:
    """The mean squared Laplacian of the green channel, for each block."""
    laplacian = cv2.Laplacian(cv2.extractChannel(pixels, 1), cv2.CV_32F)
    return np.asarray(cv2.resize(np.square(laplacian), (columns, rows), interpolation=cv2.INTER_AREA), np.float32)
