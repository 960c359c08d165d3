"""Things that are linked, directly or through others."""

import numpy as np

from greenfly.core.boxes import Indices


def group_numbers(count: int, first: Indices, second: Indices) -> Indices:
    """A number for each of `count` things, equal for those that the pairs link, and rising with their first members."""
    leader = np.arange(count)
    while len(first):
        np.minimum.at(leader, np.maximum(first, second), np.minimum(first, second))
        while ((above := leader[leader]) != leader).any():
            leader = above
        first, second = leader[first], leader[second]
        apart = first != second
        first, second = first[apart], second[apart]
    return np.unique(leader, return_inverse=True)[1]
