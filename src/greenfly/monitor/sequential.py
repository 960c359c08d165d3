"""Wald's sequential test: after each unit, is the total clearly high, clearly low, or neither yet?"""

import math
from typing import Literal, NamedTuple

ERROR_RATE = 0.1
_LOG_ODDS = math.log((1 - ERROR_RATE) / ERROR_RATE)
_CAP = 3  # Times the mean sample at its worst, which few runs reach. Ending there leaves the error rates whole.

Verdict = Literal["high", "low"]


class Plan(NamedTuple):
    """The two stop lines are slope x n + reach and slope x n - reach."""

    slope: float
    reach: float
    variance: float
    """Of one unit, at a mean of `slope`."""
    threshold: float | None = None
    """What is judged by in the end. The slope lies a little beside it."""

    @classmethod
    def for_counts(cls, low: float, high: float, k: float) -> "Plan":
        """Between two means of a negative binomial; with infinite `k`, of a Poisson."""
        spread = math.log1p((high - low) / (low + k))
        weight = math.log(high / low) - spread
        slope = (k * spread if k < math.inf else high - low) / weight
        return cls(slope, _LOG_ODDS / weight, slope + slope**2 / k)

    @classmethod
    def for_shares(cls, low: float, high: float) -> "Plan":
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
