"""Growth rate, doubling time, days to a threshold, and aphid-days."""

import math
from collections.abc import Sequence
from datetime import date
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from greenfly.monitor.intervals import Interval, Mean, t_value

RECENT_DAYS, FEWEST_RECENT = 28, 3
"""Growth is fitted to the visits of the last so many days, or to the last few if those are fewer."""
_NOTICEABLE = 0.02  # A rate that doubles in five weeks.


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
        return math.log(2) / self.rate if self.rate > 0 else None

    def days_until(self, threshold: float, now: float) -> float | None:
        """None if it is not growing."""
        return math.log(threshold / now) / self.rate if self.rate > 0 and now > 0 else None


def fit_growth(points: Sequence[Point]) -> Growth | None:
    """The slope of the log means. Its error is that of the means, or their scatter about the line if that is more."""
    recent = [point for point in points if (points[-1].day - point.day).days <= RECENT_DAYS]
    points = points[-max(len(recent), FEWEST_RECENT) :]
    if len(points) < 2 or not any(point.mean.value for point in points):
        return None
    # Half an aphid in a small clean sample must not pass for more than a large sample held.
    least = min(point.mean.value for point in points if point.mean.value)
    points = [Point(day, mean._replace(step=min(mean.step, least))) for day, mean in points]
    middle = fmean(point.day.toordinal() for point in points)
    offsets = [point.day.toordinal() - middle for point in points]
    spread, level = sum(offset**2 for offset in offsets), fmean(point.mean.log_value for point in points)
    pairs = list(zip(offsets, (point.mean for point in points), strict=True))
    rate = round(sum(offset * (mean.log_value - level) for offset, mean in pairs) / spread, 12)
    sampled = sum(offset**2 * mean.log_variance for offset, mean in pairs) / spread**2
    reach = t_value(sum(mean.units - 1 for _, mean in pairs) or math.inf) * math.sqrt(sampled)
    if freedom := len(points) - 2:
        scatter = sum((mean.log_value - level - rate * offset) ** 2 for offset, mean in pairs) / freedom
        reach = max(reach, t_value(sum(mean.units for _, mean in pairs) - 2) * math.sqrt(scatter / spread))
    return Growth(rate, (rate - reach, rate + reach), points[0].day)


def aphid_days(points: Sequence[Point]) -> float:
    return sum((a.mean.value + b.mean.value) / 2 * (b.day - a.day).days for a, b in pairwise(points))
