"""Joining the pieces of an object that no one tile sees whole, such as a large cluster."""

from collections.abc import Sequence

import numpy as np

from greenfly.core.boxes import Boxes
from greenfly.core.geometry import group_hulls, overlapping_pairs
from greenfly.core.groups import group_numbers
from greenfly.counting.tiles import Tile

WEAKEST_PIECE = 0.05

_NEAR_EDGE = 0.05  # Of the tile's side: a network does not end a cut box exactly at the edge.
_LIKE_SCORE = 0.4
_IN_LINE = 0.5


def join_at_seams(tiles: Sequence[Tile], finds: Sequence[Boxes]) -> Boxes:
    """A find that ends at its tile's edge takes in the best find of each other tile that goes on from there.

    The two must lie in line and have like scores, so that a weak guess does not stretch a sure one.
    """
    found = Boxes.join(finds)
    tile = np.repeat(np.arange(len(tiles)), [len(own) for own in finds])
    frames = np.array([(each.x.start, each.y.start, each.x.stop, each.y.stop) for each in tiles])[tile]
    outwards = np.array([-1, -1, 1, 1])
    is_cut = (frames - found.corners) * outwards < _NEAR_EDGE * np.tile(frames[:, 2:] - frames[:, :2], 2)
    cut = np.flatnonzero(is_cut.any(axis=1))
    piece, other = overlapping_pairs(found.corners[cut], found.corners)
    piece = cut[piece]

    first, second = found[piece], found[other]
    shared = np.minimum(first.corners, second.corners)[:, 2:] - np.maximum(first.corners, second.corners)[:, :2]
    in_line = np.tile((shared >= _IN_LINE * np.minimum(first.sizes, second.sizes))[:, ::-1], 2)
    sees_further = (frames[other] - frames[piece]) * outwards > 0
    goes_on = is_cut[piece] & in_line & sees_further & ((second.corners - first.corners) * outwards > 0)
    weaker, stronger = np.minimum(first.scores, second.scores), np.maximum(first.scores, second.scores)
    alike = (first.labels == second.labels) & (weaker >= np.maximum(_LIKE_SCORE * stronger, WEAKEST_PIECE))
    pairs = np.flatnonzero(goes_on.any(axis=1) & alike)
    pairs = pairs[np.argsort(-second.scores[pairs], kind="stable")]
    pairs = pairs[np.unique(piece[pairs] * len(tiles) + tile[other[pairs]], return_index=True)[1]]

    groups = group_numbers(len(found), piece[pairs], other[pairs])
    by_score = np.argsort(-found.scores, kind="stable")
    best = by_score[np.unique(groups[by_score], return_index=True)[1]]
    return found[best].with_corners(group_hulls(found.corners, groups))
