"""Which cells answer for which true box: adaptive selection (ATSS) and probabilistic assignment (PAA).

An assignment is (batch, N): for each cell the index of its box, or `BACKGROUND`.
"""

import torch
from torch import Tensor
from torchvision.ops import box_iou

from greenfly.nn.dense.grid import Grid, corners_at
from greenfly.nn.dense.mixture import low_loss_counts
from greenfly.nn.detector import Targets

BACKGROUND = -1
PER_LEVEL = 9
_LEAST_CANDIDATE_IOU = 0.1


def adaptive_selection(grid: Grid, targets: Targets) -> Tensor:
    """Of the nearest anchors, those inside the box whose IoU reaches the mean plus the deviation of them all."""
    corners = targets.corners
    overlap = box_iou(corners, grid.anchors)
    middles = (corners[:, None, :2] + corners[:, None, 2:]) / 2
    nearest = grid.lowest_per_level((middles - grid.centres).square().sum(2), PER_LEVEL)
    candidates = overlap.gather(1, nearest)
    limit = candidates.mean(1, keepdim=True) + candidates.std(1, keepdim=True) if len(corners) else 0
    inside = corners_at(corners[:, None] - grid.centres[nearest].repeat(1, 1, 2)).amin(2) > 0.01
    return _settle(
        torch.zeros_like(overlap).scatter(1, nearest, candidates * (inside & (candidates >= limit))), targets
    )


def loose_candidates(grid: Grid, targets: Targets) -> Tensor:
    """PAA's first step: every anchor with a little overlap, and each box's best anchor whatever its overlap."""
    overlap = box_iou(targets.corners, grid.anchors)
    best = overlap.argmax(1, keepdim=True)
    return _settle((overlap * (overlap >= _LEAST_CANDIDATE_IOU)).scatter(1, best, 1 + overlap.gather(1, best)), targets)


def probabilistic_selection(grid: Grid, targets: Targets, candidates: Tensor, losses: Tensor) -> Tensor:
    """PAA's second step: the candidates whose `losses`, given in their order, fall in the lower of two Gaussians."""
    pictures, cells = (candidates != BACKGROUND).nonzero(as_tuple=True)
    costs = losses.new_full((len(targets.corners), len(grid.centres)), torch.inf)
    costs[candidates[pictures, cells], cells] = losses
    best = grid.lowest_per_level(costs, PER_LEVEL)
    ranked, order = costs.gather(1, best).sort(1)
    counts = torch.as_tensor(low_loss_counts(ranked.double().cpu().numpy()), device=costs.device)
    is_positive = torch.arange(best.shape[1], device=costs.device) < counts[:, None]
    return _settle(torch.zeros_like(costs).scatter(1, best.gather(1, order), is_positive.float()), targets)


def _settle(claims: Tensor, targets: Targets) -> Tensor:
    """Each cell goes to the box of its picture that has the highest claim, (K, N), above 0."""
    shape, rows = (len(targets.trust), claims.shape[1]), targets.picture[:, None].expand_as(claims)
    highest = claims.new_zeros(shape).scatter_reduce(0, rows, claims, "amax")
    numbers = torch.arange(len(claims), device=claims.device)[:, None]
    winners = torch.where((claims > 0) & (claims == highest[targets.picture]), numbers, BACKGROUND)
    return rows.new_full(shape, BACKGROUND).scatter_reduce(0, rows, winners, "amax")
