"""Joining the pieces of an object that no one tile sees whole, such as a large cluster."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from greenfly.core.boxes import Boxes, Floats, Indices
from greenfly.core.geometry import group_hulls, iou, overlapping_pairs
from greenfly.core.model import RunPlan
from greenfly.detect.nms import WEAKEST_VOTERS, merged
from greenfly.detect.tiles import Network, Tile, tiles
from greenfly.images.pyramid import Pyramid

WEAKEST_PIECE = 0.05

_NEAR_EDGE = 0.05  # Of the tile's side: a network does not end a cut box exactly at the edge.
_AGREEING_IOU = 0.4
_LIKE_SCORE = 0.65
_OUTWARDS = np.array([-1, -1, 1, 1])


def detect_across_seams(photo: Pyramid, network: Network, plan: RunPlan, floor: float, scale: float) -> Boxes:
    """For the cluster paper's detectors, which see the photo at one scale and report just what a tile shows."""
    level, lowest = photo.at(scale), min(floor, WEAKEST_VOTERS[plan.merge], WEAKEST_PIECE)
    height, width = level.shape[:2]

    def search(tile: Tile) -> Boxes:
        return merged(network.detect(tile.cut(level), tile, lowest).clipped(width, height), plan, lowest)

    parts = list(tiles(width, height, plan))
    found = join_at_seams(parts, list(network.map(search, parts)))
    found = found.with_corners(found.corners / scale).clipped(photo.width, photo.height)
    return merged(found[found.sizes.min(axis=1) * scale > 1], replace(plan, merge="nms"), floor)


def join_at_seams(tiles: Sequence[Tile], finds: Sequence[Boxes]) -> Boxes:
    """Best first, a find takes in its other pieces, and theirs in turn.

    Each must score nearly as well as the first, or a chain of weak guesses could stretch a sure find across the photo.
    """
    found = Boxes.join(finds)
    tile = np.repeat(np.arange(len(tiles)), [len(own) for own in finds])
    order = np.argsort(-found.scores, kind="stable")
    found, tile = found[order], tile[order]
    frames = np.array([(each.x.start, each.y.start, each.x.stop, each.y.stop) for each in tiles])[tile]
    neighbours: dict[int, list[int]] = {}
    for piece, other in np.column_stack(_continuations(found, frames, tile)).tolist():
        neighbours.setdefault(piece, []).append(other)
        neighbours.setdefault(other, []).append(piece)
    leaders = np.arange(len(found))
    for first in sorted(neighbours):
        reached = [first] if leaders[first] == first else []
        for piece in reached:
            for other in neighbours[piece]:
                if leaders[other] == other > first and found.scores[other] >= _LIKE_SCORE * found.scores[first]:
                    leaders[other] = first
                    reached.append(other)
    firsts, groups = np.unique(leaders, return_inverse=True)
    return found[firsts].with_corners(group_hulls(found.corners, groups))


def _continuations(found: Boxes, frames: Floats, tile: Indices) -> tuple[Indices, Indices]:
    """Each find that ends at its tile's edge, with the best of each tile beyond that agrees on what both tiles see."""
    is_cut = (frames - found.corners) * _OUTWARDS < _NEAR_EDGE * np.tile(frames[:, 2:] - frames[:, :2], 2)
    cut = np.flatnonzero(is_cut.any(axis=1) & (found.scores >= WEAKEST_PIECE))
    piece, other = overlapping_pairs(found.corners[cut], found.corners)
    piece = cut[piece]
    beyond = (is_cut[piece] & ((frames[other] - frames[piece]) * _OUTWARDS > 0)).any(axis=1)
    start, stop = np.maximum(frames[piece], frames[other])[:, :2], np.minimum(frames[piece], frames[other])[:, 2:]
    shared = (found.corners[index].clip(np.tile(start, 2), np.tile(stop, 2)) for index in (piece, other))
    alike = (found.labels[piece] == found.labels[other]) & (found.scores[other] >= WEAKEST_PIECE)
    pairs = np.flatnonzero(beyond & alike & (iou(*shared) >= _AGREEING_IOU))
    pairs = pairs[np.unique(piece[pairs] * 2**32 + tile[other[pairs]], return_index=True)[1]]
    return piece[pairs], other[pairs]
