"""The range around a count."""

import math
from collections.abc import Mapping

ALL = "all"
"""The key for all labels together."""
COVERAGE = 0.9


def spread(count: float) -> float:
    """How errors grow with the count: faster than chance alone would make them, slower than in proportion."""
    return math.pow(count + 2, 0.75)


def count_ranges(counts: Mapping[str, int], widths: Mapping[str, float] | None) -> dict[str, tuple[int, int]] | None:
    """The whole numbers within each key's width, in units of `spread`, of its count."""
    if widths is None:
        return None
    ranges = {}
    for key, count in {**counts, ALL: sum(counts.values())}.items():
        reach = math.floor(widths[key] * spread(count) + 1e-9)
        ranges[key] = (max(count - reach, 0), count + reach)
    return ranges
