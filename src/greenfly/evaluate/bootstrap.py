"""How much a figure owes to the choice of photos."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from greenfly.core.boxes import Floats

CONFIDENCE = 0.95
RESAMPLES = 400


@dataclass(frozen=True)
class Estimate:
    """A figure and its bootstrap interval. What the photos cannot tell is None."""

    value: float | None
    interval: tuple[float, float] | None

    @classmethod
    def of(cls, value: float | None, resampled: Iterable[float | None]) -> "Estimate":
        known = [] if value is None else [figure for figure in resampled if figure is not None]
        if not known:
            return cls(value, None)
        low, high = np.quantile(known, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()
        return cls(value, (low, high))


def resamples(photos: int) -> Iterator[Floats]:
    """How often each photo is drawn, for each draw with replacement. Always the same draws; none of a single photo."""
    rng = np.random.default_rng(0)
    for _ in range(RESAMPLES if photos > 1 else 0):
        yield np.bincount(rng.integers(photos, size=photos), minlength=photos).astype(np.float64)
