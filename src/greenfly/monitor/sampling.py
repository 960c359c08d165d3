"""How many units to look at: Taylor's law (variance = a x mean^b) and a sequential plan's stop lines."""

import math
from collections.abc import Sequence
from statistics import linear_regression
from typing import Literal, NamedTuple

from greenfly.monitor.means import Mean

PRECISION = 0.25
"""The standard error to aim for, as a share of the mean."""
_DEVIATIONS = 2.5  # One look in 160 strays further one way. A scout looks several times.
_FEWEST_SAMPLES, _FEWEST_UNITS = 6, 5

Verdict = Literal["high", "low"]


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


class Crop(NamedTuple):
    """What one unit adds to the total: its count, or 1 if it is over a tally."""

    mean: float
    variance: float

    def limit(self, units: int, deviations: float) -> float:
        """The total that is as rare as so many standard deviations of a normal one (Wilson and Hilferty's cube)."""
        deviation = math.sqrt(units * self.variance)
        skew = (2 * self.variance / self.mean - 1) / deviation  # of a binomial, Poisson or negative binomial total
        root = deviations / 6 - skew / 36
        return units * self.mean + deviation * 2 * root * (3 + 3 * skew * root + (skew * root) ** 2)


class SamplingPlan(NamedTuple):
    """A total is low once a crop over the threshold would seldom give so little, and high the other way about."""

    under: Crop
    threshold: float
    over: Crop

    def lines(self, units: int) -> tuple[int, int]:
        """The totals at or below which, and at or above which, to stop. They close in on the threshold."""
        even = math.ceil(self.threshold * units - 1e-9)
        low, high = self.over.limit(units, -_DEVIATIONS) - 0.5, self.under.limit(units, _DEVIATIONS) + 0.5
        return min(math.floor(low), even - 1), max(math.ceil(high), even)

    def verdict(self, total: float, units: int) -> Verdict | None:
        low, high = self.lines(units)
        return "high" if total >= high else "low" if total < low + 1 else None
