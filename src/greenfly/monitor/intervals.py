"""Means of counts, and their 95% intervals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

_T = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)
_Z = 1.96
_NONE_SEEN = 3  # With no aphid in n units, the mean is under 3 / n, 19 times in 20.

Interval = tuple[float, float]


def t_value(freedom: float) -> float:
    """Student's t for a two-sided 95% interval."""
    if freedom < len(_T) + 1:
        return _T[max(int(freedom), 1) - 1]
    return _Z + 2.373 / freedom + 2.82 / freedom**2


def mean_if_known(values: Sequence[float | None]) -> float | None:
    return None if None in values else math.fsum(value or 0 for value in values) / len(values)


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
        factor = math.exp(t_value(self.units - 1) * math.sqrt(self.log_variance))
        return self.value / factor, self.value * factor
