"""How much a figure owes to the choice of photos."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from greenfly.core.boxes import Floats
from greenfly.core.student import Z, t_value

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

    def widened(self, photos: int, least: float = -math.inf, most: float = math.inf) -> "Estimate":
        """Draws from a handful of photos vary too little. This stretches the interval as Student's t would."""
        if self.value is None or self.interval is None:
            return self
        stretch = t_value(photos - 1) / Z * math.sqrt(photos / (photos - 1))
        low, high = np.clip(self.value + stretch * np.subtract(self.interval, self.value), least, most).tolist()
        return Estimate(self.value, (low, high))


def resamples(photos: int) -> Iterator[Floats]:
    """How often each photo is drawn, for each draw with replacement. Always the same draws; none of a single photo."""
    rng = np.random.default_rng(0)
    for _ in range(RESAMPLES if photos > 1 else 0):
        yield np.bincount(rng.integers(photos, size=photos), minlength=photos).astype(np.float64)
