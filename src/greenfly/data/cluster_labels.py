"""The cluster paper's labels for one photo.

Its clusters are read from its mask or derived from its boxes. Their boxes then come in the paper's three variants: as
drawn, with close ones merged, and with tiny clusters removed too.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from greenfly.core.boxes import Boxes, Floats
from greenfly.core.clusters import LINK, cluster_members
from greenfly.core.geometry import close_pairs, group_hulls, group_numbers
from greenfly.core.kinds import APHID, CLUSTER, aphid_labels
from greenfly.core.sample import Dataset, Sample
from greenfly.data.formats.masks import read_pixels
from greenfly.errors import GreenflyError
from greenfly.images.read import turn_upright


class Region(NamedTuple):
    """One cluster: its pixels within its box, and where that box starts in the photo."""

    left: int
    top: int
    mask: NDArray[np.bool_]

    @property
    def corners(self) -> tuple[int, int, int, int]:
        return self.left, self.top, self.left + self.mask.shape[1], self.top + self.mask.shape[0]

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))


class RegionSource(NamedTuple):
    regions: Callable[[Sample], list[Region]]
    description: str


def region_source(dataset: Dataset, link: float | None) -> RegionSource:
    """Masks if the set has them, else boxes labelled cluster, else hulls of linked aphids. A `link` asks for hulls."""
    labels = dataset.labels
    if link is None and any(sample.mask for sample in dataset.samples):
        return RegionSource(partial(_from_mask, only=CLUSTER if CLUSTER in labels else None), "read from the masks")
    if link is None and CLUSTER in labels:
        return RegionSource(partial(_from_boxes, only=CLUSTER), "the boxes labelled cluster")
    if not aphid_labels(labels) and len(labels) > 1:
        raise GreenflyError(
            f"{dataset.root}: none of its labels ({', '.join(labels)}) is `{APHID}`. Rename the one to use."
        )
    reach = LINK if link is None else link

    def derive(sample: Sample) -> list[Region]:
        return hull_regions(sample.boxes[sample.boxes.are_aphids] if aphid_labels(labels) else sample.boxes, reach)

    return RegionSource(derive, f"derived from the boxes of single aphids, linked within {reach:g} body lengths")


def mask_regions(mask: NDArray[np.bool_], left: int = 0, top: int = 0) -> list[Region]:
    """Masks to boxes: each connected part of a mask that starts at (`left`, `top`)."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    if not width:
        return []
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(mask[y : y + height, x : x + width].view(np.uint8))
    return [
        Region(left + x + across, top + y + down, numbers[down : down + rows, across : across + columns] == number)
        for number, (across, down, columns, rows, _) in enumerate(stats[1:].tolist(), 1)
    ]


def hull_regions(aphids: Boxes, link: float) -> list[Region]:
    """The convex hull of each group of six or more linked aphids."""
    members, numbers = cluster_members(aphids, link)
    regions = []
    for number in np.unique(numbers):
        corners = aphids.corners[members[numbers == number]]
        pixels = np.hstack([np.floor(corners[:, :2]), np.ceil(corners[:, 2:]) - 1]).astype(np.int32)
        hull = cv2.convexHull(pixels.take([0, 1, 2, 1, 2, 3, 0, 3], axis=1).reshape(-1, 2))
        left, top, width, height = cv2.boundingRect(hull)
        mask = cv2.fillConvexPoly(np.zeros((height, width), np.uint8), hull - np.array([left, top], np.int32), (1,))
        regions.append(Region(left, top, mask > 0))
    return regions


def _from_mask(sample: Sample, only: str | None) -> list[Region]:
    if sample.mask is None:
        return _from_boxes(sample, only)
    values = read_pixels(sample.mask.file).values
    mask = np.zeros(values.shape, bool)
    for value, label in sample.mask.labels.items():
        if only in (None, label):
            mask |= values == value
    return mask_regions(turn_upright(mask.view(np.uint8), sample.mask.orientation).view(bool))


def _from_boxes(sample: Sample, only: str | None) -> list[Region]:
    boxes = sample.boxes if only is None else sample.boxes[sample.boxes.labels == only]
    whole = [
        (math.floor(x1), math.floor(y1), math.ceil(x2), math.ceil(y2)) for x1, y1, x2, y2 in boxes.corners.tolist()
    ]
    return [Region(x1, y1, np.ones((y2 - y1, x2 - x1), bool)) for x1, y1, x2, y2 in whole]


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
