"""The range around a count."""

import math
from collections.abc import Mapping

ALL = "all"
"""The key for all labels together."""
COVERAGE = 0.9

Widths = dict[str, float | None]
"""For each label and for `ALL`: how far its range reaches each way, in units of `spread`, if that is known."""
Ranges = dict[str, tuple[int, int] | None]


def spread(count: float) -> float:
    """How errors grow with the count: faster than chance, slower than in proportion, and from a few even at none."""
    return math.pow(count + 10, 0.75)


def count_ranges(counts: Mapping[str, int], widths: Widths | None) -> Ranges | None:
    if widths is None:
        return None
    return {key: _around(count, widths[key]) for key, count in {**counts, ALL: sum(counts.values())}.items()}


def _around(count: int, width: float | None) -> tuple[int, int] | None:
    if width is None:
        return None
    reach = math.floor(width * spread(count) + 1e-9)
    return max(count - reach, 0), count + reach
