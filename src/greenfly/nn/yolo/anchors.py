"""Anchors, and which anchors of which cells are assigned to a true box.

A set of anchors is nine widths and heights in pixels, smallest first, three for each level.
"""

from typing import NamedTuple

import torch
from torch import Tensor

V3_ANCHORS = ((10, 13), (16, 30), (33, 23), (30, 61), (62, 45), (59, 119), (116, 90), (156, 198), (373, 326))
V4_ANCHORS = ((12, 16), (19, 36), (40, 28), (36, 75), (76, 55), (72, 146), (142, 110), (192, 243), (459, 401))
MAX_RATIO = 4.0

_ENOUGH_COVERED = 0.98
_ROUNDS = 30


def within_ratio(sizes: Tensor, anchors: Tensor) -> Tensor:
    """(boxes, anchors): whether both sides are less than `MAX_RATIO` times off."""
    ratios = sizes[:, None] / anchors
    return torch.maximum(ratios, 1 / ratios).amax(2) < MAX_RATIO


def best_by_shape(sizes: Tensor, anchors: Tensor, also_above: float = 1.0) -> Tensor:
    """(boxes, anchors): each box's one best anchor, and any other whose shape has an IoU over `also_above`."""
    overlap = shape_iou(sizes, anchors)
    return (overlap > also_above).scatter_(1, overlap.argmax(1, keepdim=True), True)


def shape_iou(sizes: Tensor, anchors: Tensor) -> Tensor:
    """(boxes, anchors): the IoU that they would have with one centre."""
    shared = torch.minimum(sizes[:, None], anchors).prod(2)
    return shared / (sizes.prod(1, keepdim=True) + anchors.prod(1) - shared)


class Matches(NamedTuple):
    """(P,) each, on one level."""

    box: Tensor
    anchor: Tensor
    row: Tensor
    column: Tensor


def match_cells(centres: Tensor, anchor_mask: Tensor, rows: int, columns: int, neighbours: bool) -> Matches:
    """Each suitable anchor in the cell of the box's centre, which is given in cells.

    With `neighbours`, also in the nearer cell beside it and the nearer cell above or below.
    """
    own = centres.floor().long()
    cells = own[:, None]
    if neighbours:
        towards = torch.where(centres - own < 0.5, -1, 1)
        cells = cells + towards[:, None] * own.new_tensor([[0, 0], [1, 0], [0, 1]])
    inside = ((cells >= 0) & (cells < own.new_tensor([columns, rows]))).all(2)
    box, place, anchor = ((inside & inside[:, :1])[:, :, None] & anchor_mask[:, None]).nonzero(as_tuple=True)
    return Matches(box, anchor, cells[box, place, 1], cells[box, place, 0])


def fit_anchors(defaults: Tensor, sizes: Tensor) -> Tensor:
    """The default anchors if they cover nearly all boxes. Else k-means of the log sizes, if that covers more."""
    if not len(sizes) or _covered(sizes, defaults) >= _ENOUGH_COVERED:
        return defaults
    points = sizes.clamp(min=1).log()
    evenly = ((torch.arange(len(defaults)) + 0.5) / len(defaults) * len(points)).long()
    means = points[points.sum(1).argsort()[evenly]]
    for _ in range(_ROUNDS):
        nearest = torch.cdist(points, means).argmin(1)
        means = means.scatter_reduce(0, nearest[:, None].expand(-1, 2), points, "mean", include_self=False)
    fitted = means[means.sum(1).argsort()].exp()
    return fitted if _covered(sizes, fitted) > _covered(sizes, defaults) else defaults


def _covered(sizes: Tensor, anchors: Tensor) -> float:
    return float(within_ratio(sizes, anchors).any(1).float().mean())
