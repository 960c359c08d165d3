"""The stopwatch that the warm contenders of speed.py share."""

import time
from collections.abc import Callable
from pathlib import Path


def seconds_a_photo(work: Callable[[list[Path]], object], photos: list[Path]) -> float:
    """Time `work` over all the photos, after one photo to warm it up."""
    work(photos[:1])
    start = time.perf_counter()
    work(photos)
    return (time.perf_counter() - start) / len(photos)
