"""How many units to look at: Taylor's law (variance = a x mean^b) and Wald's sequential probability ratio test."""

import math
from collections.abc import Sequence
from statistics import linear_regression
from typing import Literal, NamedTuple

from greenfly.monitor.means import Mean

PRECISION = 0.25
"""The standard error to aim for, as a share of the mean."""
ERROR_RATE = 0.1
_LOG_ODDS = math.log((1 - ERROR_RATE) / ERROR_RATE)
_CAP = 3  # Times the mean sample at its worst, which few runs reach. Ending there leaves the error rates whole.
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


def clumping(mean: float, variance: float) -> float:
    """The negative binomial's k. It is infinite where aphids are spread by chance, or more evenly."""
    return mean**2 / (variance - mean) if variance > mean else math.inf


class SamplingPlan(NamedTuple):
    """After n units, is the total clearly high, clearly low, or neither yet? The stop lines are slope x n ± reach."""

    slope: float
    reach: float
    variance: float
    """Of one unit, at a mean of `slope`."""
    threshold: float | None = None
    """What is judged by in the end. The slope lies a little beside it."""

    @classmethod
    def for_counts(cls, low: float, high: float, k: float) -> "SamplingPlan":
        """Between two means of a negative binomial; with infinite `k`, of a Poisson."""
        spread = math.log1p((high - low) / (low + k))
        weight = math.log(high / low) - spread
        slope = (k * spread if k < math.inf else high - low) / weight
        return cls(slope, _LOG_ODDS / weight, slope + slope**2 / k)

    @classmethod
    def for_shares(cls, low: float, high: float) -> "SamplingPlan":
        """Between two shares of units that are over a tally."""
        weight = math.log(high * (1 - low) / (low * (1 - high)))
        slope = math.log((1 - low) / (1 - high)) / weight
        return cls(slope, _LOG_ODDS / weight, slope * (1 - slope))

    @property
    def most_units(self) -> int:
        return math.ceil(_CAP * self.reach**2 / self.variance)

    def lines(self, units: int) -> tuple[float, float]:
        """The totals at or below which, and at or above which, to stop. At `most_units` they meet."""
        even = (self.threshold or self.slope) * units
        if units >= self.most_units:
            return even, even
        return min(self.slope * units - self.reach, even), max(self.slope * units + self.reach, even)

    def verdict(self, total: float, units: int) -> Verdict | None:
        low, high = self.lines(units)
        return "high" if total >= high else "low" if total <= low else None
