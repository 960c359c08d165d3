"""What every source gives."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from greenfly.core.boxes import Pixels
from greenfly.images.read import Photo
from greenfly.images.reduced import reduced


def reduced_grey(pixels: Pixels, side: int) -> Pixels:
    return np.asarray(cv2.cvtColor(reduced(pixels, side), cv2.COLOR_RGB2GRAY), np.uint8)


@dataclass(frozen=True, eq=False)
class Frame:
    """Its pixels are converted only when they are asked for, which most frames of a file never are."""

    number: int
    """From 0, counting any that were dropped."""
    time: float
    """Seconds since the source's first frame."""
    arrived: float
    """Seconds since 1970, by this computer's clock."""
    size: tuple[int, int]
    """Upright width and height."""
    photo: Callable[[], Photo]
    grey: Callable[[int], Pixels]
    """Upright, and at most so long."""

    @classmethod
    def of(cls, photo: Photo, number: int, time: float, arrived: float) -> "Frame":
        size = photo.pixels.shape[1], photo.pixels.shape[0]
        return cls(number, time, arrived, size, lambda: photo, partial(reduced_grey, photo.pixels))


class Gap(NamedTuple):
    """A live source is back after so many seconds."""

    seconds: float


class Skipped(NamedTuple):
    """A file in a watched folder that is no photo."""

    cause: str
