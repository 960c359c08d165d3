"""How far counts lie from the truth."""

from dataclasses import dataclass

import numpy as np

from greenfly.core.boxes import Floats, Indices
from greenfly.evaluate.bootstrap import Estimate, resamples


@dataclass(frozen=True)
class CountErrors:
    mae: Estimate
    """The mean absolute error, in objects a photo."""
    count_error: Estimate
    """The sum of absolute errors over the sum of true counts."""
    bias: Estimate
    """The sum of signed errors over the sum of true counts. Below 0, the model counts too few."""
    r2: Estimate
    """One less the squared errors over the true counts' variance: about the line counted = true, not a fitted one."""
    exact: Estimate
    """The share of photos that are counted exactly."""

    @classmethod
    def of(cls, counted: Indices, true: Indices) -> "CountErrors":
        error = counted - true
        terms = np.array([np.abs(error), error, error**2, error == 0, true, true**2], np.float64)
        drawn = [_figures(terms @ draws, len(true)) for draws in resamples(len(true))]
        whole = _figures(terms.sum(axis=1), len(true))
        return cls(**{name: Estimate.of(value, (draw[name] for draw in drawn)) for name, value in whole.items()})


def _figures(sums: Floats, photos: int) -> dict[str, float | None]:
    absolute, signed, squared, exact, true, true_squared = sums.tolist()
    spread = true_squared - true**2 / photos
    return {
        "mae": absolute / photos,
        "count_error": absolute / true if true else None,
        "bias": signed / true if true else None,
        "r2": 1 - squared / spread if spread > 0 else None,
        "exact": exact / photos,
    }
