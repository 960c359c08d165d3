"""How aphids spread over units, and how many units to look at. A variance follows Taylor's law, a x mean^b."""

import math
from collections.abc import Sequence
from statistics import linear_regression
from typing import NamedTuple

from greenfly.monitor.intervals import Mean

_FEWEST_SAMPLES, _FEWEST_UNITS = 6, 5


class Taylor(NamedTuple):
    a: float
    b: float

    def variance(self, mean: float) -> float:
        return self.a * math.pow(mean, self.b)

    def sample_size(self, mean: float, precision: float) -> int:
        """The units that bring the standard error down to `precision` times the mean."""
        return math.ceil(self.variance(mean) / (precision * mean) ** 2)

    def stop_total(self, units: int, precision: float) -> float:
        """Green's stop line: at this running total, the mean is known to `precision`. It fails at b = 2."""
        return math.pow(precision**2 / self.a * math.pow(units, self.b - 1), 1 / (self.b - 2))


PRECISION = 0.25
POTATO = Taylor(6.11, 1.55)
"""Myzus persicae on potato (Kabaluk et al. 2006), the one published set that we could confirm."""


def fit_taylor(means: Sequence[Mean]) -> Taylor | None:
    """From the user's own samples, if there are enough and their means differ."""
    usable = [mean for mean in means if mean.units >= _FEWEST_UNITS and mean.value]
    logs = [mean.log_value for mean in usable]
    if len(usable) < _FEWEST_SAMPLES or max(logs) - min(logs) < 1:
        return None
    slope, intercept = linear_regression(logs, [math.log(mean.variance * mean.units) for mean in usable])
    return Taylor(math.exp(intercept), slope)


def clumping(mean: float, variance: float) -> float:
    """The negative binomial's k. It is infinite where aphids are spread by chance, or more evenly."""
    return mean**2 / (variance - mean) if variance > mean else math.inf
