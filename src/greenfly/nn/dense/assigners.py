"""Which cells are assigned to which true box: adaptive selection (ATSS) and probabilistic assignment (PAA).

An assignment is (batch, N): for each cell the index of its box, or `BACKGROUND`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import box_iou

from greenfly.core.boxes import Floats, Indices
from greenfly.nn.detector import Targets

STRIDES = (8, 16, 32, 64, 128)
ANCHOR_STRIDES = 8
BACKGROUND = -1
PER_LEVEL = 9

_LEAST_CANDIDATE_IOU = 0.1
_EM_ROUNDS, _TOLERANCE, _LEAST_VARIANCE = 100, 1e-3, 1e-6


class Grid(NamedTuple):
    """All N cells, level by level and row by row. Each has one square anchor, centred on its first corner."""

    centres: Tensor
    """(N, 2)"""
    strides: Tensor
    """(N, 1)"""
    per_level: list[int]

    @classmethod
    def of(cls, shapes: Sequence[Sequence[int]], device: torch.device | None = None) -> "Grid":
        """From each level's rows and columns."""
        cells = [torch.cartesian_prod(*(torch.arange(count, device=device) for count in shape)) for shape in shapes]
        strides = torch.cat([torch.full_like(own[:, :1], stride) for own, stride in zip(cells, STRIDES, strict=False)])
        return cls((torch.cat(cells).flip(1) * strides).float(), strides.float(), list(map(len, cells)))

    @property
    def anchors(self) -> Tensor:
        reach = self.strides * ANCHOR_STRIDES / 2
        return torch.cat([self.centres - reach, self.centres + reach], 1)

    def lowest_per_level(self, costs: Tensor, count: int) -> Tensor:
        """For each row of (K, N) costs, the indices of the `count` lowest on each level."""
        chosen, first = [], 0
        for cells in self.per_level:
            chosen.append(costs[:, first : first + cells].topk(min(count, cells), largest=False).indices + first)
            first += cells
        return torch.cat(chosen, 1)


def corners_at(distances: Tensor) -> Tensor:
    """From distances to the left, top, right and bottom, to corners relative to the place, and back again."""
    return distances * distances.new_tensor([-1, -1, 1, 1])


def adaptive_selection(grid: Grid, targets: Targets) -> Tensor:
    """Of the nearest anchors, those inside the box whose IoU reaches the mean plus the deviation of them all."""
    corners = targets.corners
    overlap = box_iou(corners, grid.anchors)
    middles = (corners[:, None, :2] + corners[:, None, 2:]) / 2
    nearest = grid.lowest_per_level((middles - grid.centres).square().sum(2), PER_LEVEL)
    candidates = overlap.gather(1, nearest)
    limit = candidates.mean(1, keepdim=True) + candidates.std(1, keepdim=True) if len(corners) else 0
    inside = corners_at(corners[:, None] - grid.centres[nearest].repeat(1, 1, 2)).amin(2) > 0.01
    chosen = torch.where(inside & (candidates >= limit), candidates, 0)
    return _resolve_claims(torch.zeros_like(overlap).scatter(1, nearest, chosen), targets)


def loose_candidates(grid: Grid, targets: Targets) -> Tensor:
    """PAA's first step: every anchor with a little overlap, and each box's best anchor whatever its overlap."""
    overlap = box_iou(targets.corners, grid.anchors)
    best = overlap.argmax(1, keepdim=True)
    claims = torch.where(overlap >= _LEAST_CANDIDATE_IOU, overlap, 0)
    return _resolve_claims(claims.scatter(1, best, 1 + overlap.gather(1, best)), targets)


def probabilistic_selection(grid: Grid, targets: Targets, candidates: Tensor, losses: Tensor) -> Tensor:
    """PAA's second step: the candidates whose `losses`, given in their order, fall in the lower of two Gaussians."""
    pictures, cells = (candidates != BACKGROUND).nonzero(as_tuple=True)
    costs = losses.new_full((len(targets.corners), len(grid.centres)), torch.inf)
    costs[candidates[pictures, cells], cells] = losses
    best = grid.lowest_per_level(costs, PER_LEVEL)
    ranked, order = costs.gather(1, best).sort(1)
    counts = torch.as_tensor(low_loss_counts(ranked.double().cpu().numpy()), device=costs.device)
    is_positive = torch.arange(best.shape[1], device=costs.device) < counts[:, None]
    return _resolve_claims(torch.zeros_like(costs).scatter(1, best.gather(1, order), is_positive.float()), targets)


def _resolve_claims(claims: Tensor, targets: Targets) -> Tensor:
    """Each cell goes to the box of its picture that has the highest claim, (K, N), above 0."""
    shape, rows = (len(targets.trust), claims.shape[1]), targets.picture[:, None].expand_as(claims)
    highest = claims.new_zeros(shape).scatter_reduce(0, rows, claims, "amax")
    numbers = torch.arange(len(claims), device=claims.device)[:, None]
    winners = torch.where((claims > 0) & (claims == highest[targets.picture]), numbers, BACKGROUND)
    return rows.new_full(shape, BACKGROUND).scatter_reduce(0, rows, winners, "amax")


def low_loss_counts(losses: Floats) -> Indices:
    """For rows of rising losses, filled up with infinity: how many lead up to the low Gaussian's likeliest sample."""
    known = np.isfinite(losses)
    joint = _fit_gmm(np.where(known, losses, 0), known.astype(np.float64))
    is_low = known & (joint[0] >= joint[1])
    likeliest = np.where(is_low, np.logaddexp(*joint), -np.inf).argmax(axis=1)
    counts: Indices = np.where(known.any(axis=1), likeliest + 1, 0)
    return counts


def _fit_gmm(values: Floats, known: Floats) -> Floats:
    """(2, rows, samples): the log of each Gaussian's weight times its density, by EM on all rows at once."""
    count = known.sum(axis=1, keepdims=True).clip(min=1)
    means = np.stack([values[:, :1], values.max(axis=1, keepdims=True)])
    joint = _log_joint(values, np.full_like(means, 0.5), means, np.ones_like(means))
    before, going = np.full_like(count, -np.inf), np.ones_like(count, bool)
    for _ in range(_EM_ROUNDS):
        likelihood = np.logaddexp(*joint)
        shares = np.exp(joint - likelihood) * known
        mass = shares.sum(axis=2, keepdims=True) + 1e-15
        means = (shares * values).sum(axis=2, keepdims=True) / mass
        variances = (shares * (values - means) ** 2).sum(axis=2, keepdims=True) / mass + _LEAST_VARIANCE
        joint = np.where(going, _log_joint(values, mass / count, means, variances), joint)
        fit = (likelihood * known).sum(axis=1, keepdims=True) / count
        before, going = fit, going & (np.abs(fit - before) >= _TOLERANCE)
        if not going.any():
            break
    return joint


def _log_joint(values: Floats, weights: Floats, means: Floats, variances: Floats) -> Floats:
    joint: Floats = np.log(weights) - np.log(2 * np.pi * variances) / 2 - (values - means) ** 2 / (2 * variances)
    return joint
