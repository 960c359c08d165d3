"""ATSS: adaptive selection, the focal loss, and centerness."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torchvision.ops import sigmoid_focal_loss

from greenfly.nn.dense.assigners import adaptive_selection
from greenfly.nn.dense.grid import ANCHOR_STRIDES, Grid, corners_at
from greenfly.nn.dense.head import DenseHead, Positives, predictor, weighted_mean
from greenfly.nn.detector import Targets
from greenfly.nn.losses import giou_loss

_MOST_GROWTH = 4.135  # As a logarithm: 62.5 times the anchor.


def centerness(distances: Tensor) -> Tensor:
    pairs = distances.view(-1, 2, 2)
    return (pairs.amin(1) / pairs.amax(1)).prod(1).sqrt()


class ATSSHead(DenseHead):
    """A cell's values: four deltas to its anchor, the logit of its box's quality, and the labels."""

    def __init__(self, width: int, labels: int) -> None:
        super().__init__(width, labels)
        self.box, self.quality = predictor(width, 4), predictor(width, 1)

    def predict(self, for_labels: Tensor, for_boxes: Tensor, level: int) -> list[Tensor]:
        return [self.box(for_boxes) * self.scales[level], self.quality(for_boxes), self.label(for_labels)]

    def distances(self, values: Tensor, strides: Tensor | int) -> Tensor:
        shift, reach = 0.1 * values[..., :2], (0.2 * values[..., 2:4]).clamp(max=_MOST_GROWTH).exp() / 2
        return torch.cat([reach - shift, reach + shift], -1) * (strides * ANCHOR_STRIDES)

    def scores(self, values: Tensor) -> Tensor:
        return self.logits(values).sigmoid() * values[..., 4:5].sigmoid()

    def losses(self, values: Tensor, grid: Grid, targets: Targets) -> dict[str, Tensor]:
        positives = Positives.of(adaptive_selection(grid, targets), values, grid, targets)
        central = centerness(corners_at(positives.true))
        return self.weighted_losses(values, positives, targets, central, box_gain=2.0, quality_gain=1.0)

    def weighted_losses(
        self,
        values: Tensor,
        positives: Positives,
        targets: Targets,
        qualities: Tensor,
        box_gain: float,
        quality_gain: float,
    ) -> dict[str, Tensor]:
        """The positives' `qualities` are both a target and the weights of their boxes."""
        logits = self.logits(values)
        quality = binary_cross_entropy_with_logits(positives.values[:, 4], qualities, reduction="sum")
        return {
            "label": positives.label_loss(sigmoid_focal_loss(logits, positives.spread(1.0, logits)), targets),
            "box": box_gain * weighted_mean(giou_loss(self.found(positives), positives.true), qualities),
            "quality": quality_gain * quality / positives.divisor,
        }
