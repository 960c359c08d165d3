"""Clusters of aphids, and how much of a photo they cover."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, get_args

import numpy as np

from greenfly.core.boxes import Boxes, Floats, Indices
from greenfly.core.geometry import close_pairs, group_hulls, group_numbers, union_area
from greenfly.core.kinds import APHID, CLUSTER, aphid_labels
from greenfly.errors import GreenflyError

LINK = 2.0
"""In body lengths."""
FEWEST_APHIDS = 6

Level = Literal["none", "mild", "moderate", "severe", "high"]
LEVELS: tuple[Level, ...] = get_args(Level)


@dataclass(frozen=True, eq=False)
class Clusters:
    corners: Floats
    """(N, 4)"""
    aphids: Indices | None
    """(N,), or None from a model that finds clusters without seeing their aphids."""

    def __len__(self) -> int:
        return len(self.corners)

    @classmethod
    def from_records(cls, records: list[dict[str, Any]]) -> "Clusters":
        sizes = [record["aphids"] for record in records]
        return cls(
            Boxes.of([record["box"] for record in records]).corners, None if None in sizes else np.array(sizes, np.intp)
        )

    def to_records(self) -> list[dict[str, object]]:
        sizes = [None] * len(self) if self.aphids is None else self.aphids.tolist()
        return [{"box": box, "aphids": size} for box, size in zip(self.corners.round(2).tolist(), sizes, strict=True)]


@dataclass(frozen=True)
class LevelLimits:
    """The cover from which a photo has each level. They are greenfly's own, and no threshold for treatment."""

    moderate: float = 0.01
    severe: float = 0.05
    high: float = 0.15

    def __post_init__(self) -> None:
        if not all(low < high for low, high in pairwise((0, self.moderate, self.severe, self.high))) or self.high > 1:
            raise GreenflyError("The limits of the levels are three rising shares of a photo, such as 0.01,0.05,0.15.")

    def level(self, cover: float, has_aphids: bool) -> Level:
        return LEVELS[has_aphids + sum(cover >= limit for limit in (self.moderate, self.severe, self.high))]


def cluster_members(aphids: Boxes, link: float = LINK) -> tuple[Indices, Indices]:
    """The aphids that are in a cluster, and the number of each one's cluster.

    Two are linked if their boxes lie within `link` times the median long side. Six or more linked ones are a cluster.
    """
    if len(aphids) < FEWEST_APHIDS:
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    groups = _linked(aphids, link * float(np.median(aphids.lengths)))
    members = np.flatnonzero(np.bincount(groups)[groups] >= FEWEST_APHIDS)
    return members, np.unique(groups[members], return_inverse=True)[1]


def clusters_of(aphids: Boxes, link: float = LINK) -> Clusters:
    """The fullest first."""
    members, numbers = cluster_members(aphids, link)
    sizes = np.bincount(numbers)
    order = np.argsort(-sizes, kind="stable")
    return Clusters(group_hulls(aphids.corners[members], numbers)[order], sizes[order])


def infesting_label(labels: tuple[str, ...]) -> str | None:
    """What tells of an infestation in a model with these labels, if anything. `APHID` stands for all its kinds."""
    return CLUSTER if CLUSTER in labels else APHID if aphid_labels(labels) else None


def infesting(boxes: Boxes, label: str | None) -> Boxes:
    """Those that `infesting_label` stands for."""
    return boxes[boxes.labels == CLUSTER if label == CLUSTER else boxes.are_aphids]


def infestation(boxes: Boxes, label: str, pixels: int, limits: LevelLimits) -> tuple[Clusters, float, Level]:
    """The clusters of a photo with so many pixels, the share that they cover, and its level."""
    found = infesting(boxes, label)
    clusters = Clusters(found.corners, None) if label == CLUSTER else clusters_of(found)
    cover = round(union_area(clusters.corners) / pixels, 7)
    return clusters, cover, limits.level(cover, len(found) > 0)


def _linked(aphids: Boxes, gap: float) -> Indices:
    """Group numbers. A crowd has very many close pairs, so the links that are sure come first."""
    count, corners = len(aphids), aphids.corners
    # Boxes centred in one cell are close. One box stands for each cell, which mostly shows its links to the next.
    places = np.floor(aphids.centres / max(0.7 * gap, 1e-3)).astype(np.intp)
    _, firsts, cells = np.unique(places[:, 0] * 2**32 + places[:, 1], return_index=True, return_inverse=True)
    groups = group_numbers(len(firsts), *close_pairs(corners[firsts], gap))
    one, other = close_pairs(group_hulls(corners, cells), gap)
    unsure = groups[one] != groups[other]
    doubtful = np.flatnonzero(np.isin(cells, [one[unsure], other[unsure]]))
    one, other = (groups[cells[doubtful[side]]] for side in close_pairs(corners[doubtful], gap))
    return group_numbers(count, one, other)[groups[cells]]
