"""Means of counts with their 95% intervals, and how they change: growth rate, doubling time and aphid-days."""

import math
from collections.abc import Sequence
from datetime import date
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from greenfly.core.student import Z, t_value

_RECENT_DAYS, _FEWEST_RECENT = 28, 3
"""Growth is fitted to the visits of the last so many days, or to the last few if those are fewer."""
_SLIGHT = 5  # A visit with under five units, and under a fifth of another's, says nothing of growth.
_NOTICEABLE = 0.02  # A rate that doubles in five weeks.
_NONE_SEEN = 3  # With no aphid in n units, the mean is under 3 / n, 19 times in 20.

Interval = tuple[float, float]


class Mean(NamedTuple):
    value: float
    variance: float
    """Of the mean. It is never less than chance alone would give."""
    units: int
    step: float
    """What one more aphid would add to it."""

    @classmethod
    def of(cls, values: Sequence[float], events_each: float = 1.0) -> "Mean":
        """`events_each` is the number of aphids behind a value of 1, as for a catch a day."""
        units, value = len(values), math.fsum(values) / len(values)
        scatter = (math.fsum([each * each for each in values]) - units * value**2) / max(units - 1, 1)
        return cls(value, max(scatter, value / events_each) / units, units, 1 / (events_each * units))

    @property
    def log_value(self) -> float:
        """A sample without an aphid is given half of one."""
        return math.log(self.value or self.step / 2)

    @property
    def log_variance(self) -> float:
        return self.variance / self.value**2 if self.value else 2.0

    @property
    def interval(self) -> Interval | None:
        """On the log scale, since counts are skewed. One unit says nothing of how units differ."""
        if self.units < 2:
            return None
        if not self.value:
            return 0.0, _NONE_SEEN * self.step
        reach = t_value(self.units - 1) * math.sqrt(self.log_variance)
        # From two or three units the logarithm runs away. An overdispersed Poisson count grows with the square.
        factor = min(math.exp(reach), 1 + reach + reach**2)
        return self.value / factor, self.value * factor


class Share(NamedTuple):
    share: float
    interval: Interval | None
    units: int

    @classmethod
    def of(cls, pairs: Sequence[tuple[float, float]]) -> "Share | None":
        """From each unit's part and whole. Wilson's interval, for fewer insects the more the units differ."""
        units, whole = len(pairs), math.fsum(whole for _, whole in pairs)
        if not whole:
            return None
        share, occupied = math.fsum(part for part, _ in pairs) / whole, sum(each > 0 for _, each in pairs)
        if occupied < 2:
            return cls(share, None, units)
        scatter = math.fsum((part - share * each) ** 2 for part, each in pairs) * occupied / (occupied - 1) / whole**2
        size = min(whole, share * (1 - share) / scatter * (Z / t_value(occupied - 1)) ** 2) if scatter else whole
        middle, reach = share + Z**2 / (2 * size), Z * math.sqrt(share * (1 - share) / size + (Z / (2 * size)) ** 2)
        low, high = ((middle + sign * reach) / (1 + Z**2 / size) for sign in (-1, 1))
        return cls(share, (max(min(low, share), 0.0), min(max(high, share), 1.0)), units)


class Point(NamedTuple):
    day: date
    mean: Mean


class Growth(NamedTuple):
    rate: float
    """r, a day."""
    interval: Interval
    since: date

    @property
    def direction(self) -> str:
        word = "rising" if self.rate > 0 else "falling"
        if self.interval[0] > 0 or self.interval[1] < 0:
            return word
        return f"maybe {word}" if abs(self.rate) >= _NOTICEABLE else "level"

    @property
    def doubling_days(self) -> float | None:
        return math.log(2) / self.rate if self.direction.endswith("rising") else None

    def days_until(self, threshold: float, now: float) -> float | None:
        """None if it is not growing."""
        return math.log(threshold / now) / self.rate if self.doubling_days and now > 0 else None


def fit_growth(points: Sequence[Point]) -> Growth | None:
    """The slope of the log means, each weighed by its units. Its error is theirs, or their scatter if that is more."""
    recent = [point for point in points if (points[-1].day - point.day).days <= _RECENT_DAYS]
    points = points[-max(len(recent), _FEWEST_RECENT) :]
    # A line through two points meets both, whatever they weigh, so a stray leaf is left out altogether.
    fewest = min(max((point.mean.units for point in points), default=0) / _SLIGHT, _SLIGHT)
    points = [point for point in points if point.mean.units >= fewest]
    if len(points) < 2 or not any(point.mean.value for point in points):
        return None
    # Half an aphid in a small clean sample must not pass for more than a large sample held.
    least = min(point.mean.value for point in points if point.mean.value)
    means = [mean._replace(step=min(mean.step, least)) for _, mean in points]
    days, weights = [point.day.toordinal() for point in points], [mean.units for mean in means]
    middle, level = fmean(days, weights), fmean([mean.log_value for mean in means], weights)
    pairs = [(day - middle, mean) for day, mean in zip(days, means, strict=True)]
    spread = sum(mean.units * offset**2 for offset, mean in pairs)
    rate = round(sum(mean.units * offset * (mean.log_value - level) for offset, mean in pairs) / spread, 12)
    sampled = sum((mean.units * offset) ** 2 * mean.log_variance for offset, mean in pairs) / spread**2
    reach = t_value(sum(weights) - len(weights) or math.inf) * math.sqrt(sampled)
    if freedom := len(points) - 2:
        scatter = sum(mean.units * (mean.log_value - level - rate * offset) ** 2 for offset, mean in pairs) / freedom
        reach = max(reach, t_value(sum(weights) - 2) * math.sqrt(scatter / spread))
    return Growth(rate, (rate - reach, rate + reach), points[0].day)


def aphid_days(points: Sequence[Point]) -> float:
    return sum((a.mean.value + b.mean.value) / 2 * (b.day - a.day).days for a, b in pairwise(points))


def mean_if_known(values: Sequence[float | None]) -> float | None:
    return None if None in values else math.fsum(value or 0 for value in values) / len(values)
