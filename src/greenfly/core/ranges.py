"""The range around a count."""

import math
from collections.abc import Mapping

import numpy as np

from greenfly.core.boxes import Boxes
from greenfly.core.kinds import aphid_key, aphid_labels, with_aphids

ALL = "all"
"""The key for all labels together."""
COVERAGE = 0.9
WEAKEST_CANDIDATE = 0.1
"""The score from which a detection is verified, and adds to the doubt of a count that leaves it out."""

Widths = dict[str, float | None]
"""For each label and for `ALL`: how far its range reaches each way, in units of `spread`, if that is known."""
Ranges = dict[str, tuple[int, int] | None]

_DOUBT_PER_NEAR_MISS = 3


def spread(count: float) -> float:
    """How errors grow with the count: faster than chance, slower than in proportion, and from a few even at none."""
    return math.pow(count + 10, 0.75)


def doubts(found: Boxes, thresholds: Mapping[str, float]) -> dict[str, float]:
    """For each label and for `ALL`, how many more insects its near misses suggest. A strange photo has many."""
    doubt = {}
    for label, threshold in thresholds.items():
        scores = found.scores[(found.labels == label) & (found.scores >= WEAKEST_CANDIDATE)]
        doubt[label] = _DOUBT_PER_NEAR_MISS * float(np.square(scores[scores < threshold] / threshold).sum())
    return doubt | {ALL: sum(doubt.values())}


def count_ranges(
    counts: Mapping[str, int], widths: Widths | None, doubt: Mapping[str, float] | None = None, risk: float = 0
) -> Ranges | None:
    """`risk` is the chance that the photo is too poor to show its insects. Like `doubt`, it raises the upper end."""
    if widths is None:
        return None
    ranges: Ranges = {}
    kinds, aphids = aphid_labels(counts), aphid_key(counts)
    if aphids and aphids not in counts:
        # One kind taken for another leaves the sum right, so it is no less sure than the least sure kind.
        known = [width for kind in kinds if (width := widths[kind]) is not None]
        widths = widths | {aphids: max(known, default=None)}
        doubt = doubt and {**doubt, aphids: sum(doubt[kind] for kind in kinds)}
    for key, count in {**counts, **with_aphids(counts), ALL: sum(counts.values())}.items():
        if (width := widths[key]) is None:
            ranges[key] = None
            continue
        down, up = width * spread(count), width * spread(count + (doubt[key] if doubt else 0)) + risk * count
        low, high = max(count - math.floor(down + 1e-9), 0), count + math.floor(up + 1e-9)
        parts = ranges if key == ALL else () if key in counts else kinds
        labels = [ends for part in parts if (ends := ranges[part])]
        ranges[key] = max([low, *(ends[0] for ends in labels)]), max([high, *(ends[1] for ends in labels)])
    return ranges


def moved_ranges(ranges: Ranges | None, before: Mapping[str, int], after: Mapping[str, int]) -> Ranges | None:
    """The ranges of one photo's counts, for other counts of it."""
    shifts = {label: after[label] - before[label] for label in after}
    shifts = with_aphids(shifts) | {ALL: sum(shifts.values())}
    return ranges and {
        key: ends and (max(ends[0] + shifts[key], 0), ends[1] + shifts[key]) for key, ends in ranges.items()
    }
