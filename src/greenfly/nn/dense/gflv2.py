"""GFLV2: each side of a box is a distribution, and how sharp those are tells the box's quality."""

import torch
from torch import Tensor, nn

from greenfly.nn.dense.assigners import adaptive_selection
from greenfly.nn.dense.grid import Grid, corners_at
from greenfly.nn.dense.head import DenseHead, Positives, predictor, weighted_mean
from greenfly.nn.detector import Targets
from greenfly.nn.losses import distribution_focal_loss, giou_loss, paired_iou, quality_focal_loss

BINS = 17
_TOP = 4


def sharpness(sides: Tensor) -> Tensor:
    """From logits, (batch, 4 x bins, rows, columns): each side's highest probabilities and their mean."""
    tops = [side.softmax(1).topk(_TOP, 1).values for side in torch.split(sides, BINS, 1)]
    return torch.cat([part for top in tops for part in (top, top.mean(1, keepdim=True))], 1)


class GFLV2Head(DenseHead):
    """A cell's values: the bins of four sides, the logit of its box's quality, and the labels."""

    def __init__(self, width: int, labels: int) -> None:
        super().__init__(width, labels)
        self.box = predictor(width, 4 * BINS)
        self.quality = nn.Sequential(nn.Conv2d(4 * (_TOP + 1), 64, 1), nn.ReLU(), nn.Conv2d(64, 1, 1))

    def predict(self, for_labels: Tensor, for_boxes: Tensor, level: int) -> list[Tensor]:
        sides = self.box(for_boxes) * self.scales[level]
        return [sides, self.quality(sharpness(sides)), self.label(for_labels)]

    def distances(self, values: Tensor, strides: Tensor | int) -> Tensor:
        return (_sides(values).softmax(-1) * torch.arange(BINS, device=values.device).float()).sum(-1) * strides

    def scores(self, values: Tensor) -> Tensor:
        return self.logits(values).sigmoid() * values[..., 4 * BINS : 4 * BINS + 1].sigmoid()

    def losses(self, values: Tensor, grid: Grid, targets: Targets) -> dict[str, Tensor]:
        positives = Positives.of(adaptive_selection(grid, targets), values, grid, targets)
        scores, found = self.scores(values), self.found(positives)
        wanted = positives.spread(paired_iou(found.detach(), positives.true), scores)
        weights = scores[positives.at].detach().amax(1)
        in_bins = (corners_at(positives.true) / positives.strides).clamp(0, BINS - 1.1)
        return {
            "label": positives.label_loss(quality_focal_loss(scores, wanted), targets),
            "box": 2 * weighted_mean(giou_loss(found, positives.true), weights),
            "sides": 0.25 * weighted_mean(distribution_focal_loss(_sides(positives.values), in_bins).mean(1), weights),
        }


def _sides(values: Tensor) -> Tensor:
    """(..., 4, bins)"""
    return torch.stack(torch.split(values[..., : 4 * BINS], BINS, -1), -2)
