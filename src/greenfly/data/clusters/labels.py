"""The paper's three kinds of labels: as drawn, with close boxes merged, and with tiny clusters removed too."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from greenfly.core.boxes import Boxes, Floats
from greenfly.core.clusters import CLUSTER
from greenfly.core.geometry import close_pairs, group_hulls, group_numbers
from greenfly.data.clusters.regions import Region


class Labels(NamedTuple):
    """The clusters of one picture."""

    corners: Floats
    areas: Floats
    """Of their masks, in pixels."""

    @classmethod
    def of(cls, regions: Sequence[Region]) -> "Labels":
        corners = np.array([region.corners for region in regions], np.float64).reshape(-1, 4)
        return cls(corners, np.array([region.area for region in regions], np.float64))


class Variant(NamedTuple):
    """0 turns either step off."""

    merge: float = 0
    """In pixels."""
    least_area: float = 0
    """In pixels."""

    def boxes(self, labels: Labels) -> Boxes:
        merged = merge_close(labels, self.merge) if self.merge else labels
        return Boxes.of(remove_tiny(merged, self.least_area).corners, CLUSTER)


def merge_close(labels: Labels, gap: float) -> Labels:
    """Boxes that lie `gap` or less apart become one, again and again, since a merged box reaches further."""
    while len((pairs := close_pairs(labels.corners, gap))[0]):
        groups = group_numbers(len(labels.corners), *pairs)
        labels = Labels(group_hulls(labels.corners, groups), np.bincount(groups, labels.areas).astype(np.float64))
    return labels


def remove_tiny(labels: Labels, least_area: float) -> Labels:
    kept = labels.areas >= least_area
    return Labels(labels.corners[kept], labels.areas[kept])
