"""PAA: ATSS's head, with positives chosen by their losses, a predicted IoU, and score voting."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import one_hot
from torchvision.ops import sigmoid_focal_loss

from greenfly.nn.dense.assigners import loose_candidates, probabilistic_selection
from greenfly.nn.dense.atss import ATSSHead
from greenfly.nn.dense.grid import Grid
from greenfly.nn.dense.head import Positives
from greenfly.nn.detector import Targets
from greenfly.nn.losses import giou_loss, paired_iou

_BOX_GAIN = 1.3


class PAAHead(ATSSHead):
    plan = replace(ATSSHead.plan, merge="score vote")

    def scores(self, values: Tensor) -> Tensor:
        return super().scores(values).sqrt()

    def losses(self, values: Tensor, grid: Grid, targets: Targets) -> dict[str, Tensor]:
        positives = Positives.of(self.assign(values, grid, targets), values, grid, targets)
        overlap = paired_iou(self.found(positives).detach(), positives.true)
        return self.weighted_losses(values, positives, targets, overlap, _BOX_GAIN, quality_gain=0.5)

    @torch.no_grad()
    def assign(self, values: Tensor, grid: Grid, targets: Targets) -> Tensor:
        assignment = loose_candidates(grid, targets)
        candidates = Positives.of(assignment, values, grid, targets)
        logits = self.logits(candidates.values)
        label = sigmoid_focal_loss(logits, one_hot(candidates.labels, logits.shape[1]).float()).sum(1)
        box = giou_loss(self.found(candidates), candidates.true)
        return probabilistic_selection(grid, targets, assignment, label + _BOX_GAIN * box)
