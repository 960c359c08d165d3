"""Anchors: nine widths and heights in pixels, smallest first, three for each level."""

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


def shape_iou(sizes: Tensor, anchors: Tensor) -> Tensor:
    """(boxes, anchors): the IoU that they would have with one centre."""
    shared = torch.minimum(sizes[:, None], anchors).prod(2)
    return shared / (sizes.prod(1, keepdim=True) + anchors.prod(1) - shared)


def fitted_anchors(stock: Tensor, sizes: Tensor) -> Tensor:
    """The stock anchors if they cover nearly all boxes. Else k-means of the log sizes, if that covers more."""
    if not len(sizes) or _covered(sizes, stock) >= _ENOUGH_COVERED:
        return stock
    points = sizes.clamp(min=1).log()
    evenly = ((torch.arange(len(stock)) + 0.5) / len(stock) * len(points)).long()
    means = points[points.sum(1).argsort()[evenly]]
    for _ in range(_ROUNDS):
        nearest = torch.cdist(points, means).argmin(1)
        means = means.scatter_reduce(0, nearest[:, None].expand(-1, 2), points, "mean", include_self=False)
    fitted = means[means.sum(1).argsort()].exp()
    return fitted if _covered(sizes, fitted) > _covered(sizes, stock) else stock


def _covered(sizes: Tensor, anchors: Tensor) -> float:
    return float(within_ratio(sizes, anchors).any(1).float().mean())
