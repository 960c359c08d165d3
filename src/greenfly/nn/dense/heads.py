"""The four heads, each with its own box coding, scores and losses: ATSS, PAA, GFLV2 and VFNet."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, grid_sample, one_hot
from torchvision.ops import sigmoid_focal_loss

from greenfly.nn.dense.assigners import (
    ANCHOR_STRIDES,
    STRIDES,
    Grid,
    adaptive_selection,
    corners_at,
    loose_candidates,
    probabilistic_selection,
)
from greenfly.nn.dense.base import DenseHead, Positives, predictor, tower, weighted_mean
from greenfly.nn.detector import Targets
from greenfly.nn.losses import distribution_focal_loss, giou_loss, paired_iou, quality_focal_loss, varifocal_loss

BINS = 17

_ATSS_MAX_LOG_SCALE = 4.135  # 62.5 times the anchor.
_TOP_K = 4
_STAR_GRADIENT = 0.1
_VFNET_MAX_LOG_SCALE = 6.0


class ATSSHead(DenseHead):
    """Adaptive training sample selection, the focal loss, and centerness.

    A cell's values: four deltas to its anchor, the logit of its box's quality, and the labels.
    """

    box_gain, quality_gain = 2.0, 1.0

    def __init__(self, width: int, labels: int) -> None:
        super().__init__(width, labels)
        self.box, self.quality = predictor(width, 4), predictor(width, 1)

    def predict(self, for_labels: Tensor, for_boxes: Tensor, level: int) -> list[Tensor]:
        return [self.box(for_boxes) * self.scales[level], self.quality(for_boxes), self.label(for_labels)]

    def distances(self, values: Tensor, strides: Tensor | int) -> Tensor:
        shift, reach = 0.1 * values[..., :2], (0.2 * values[..., 2:4]).clamp(max=_ATSS_MAX_LOG_SCALE).exp() / 2
        return torch.cat([reach - shift, reach + shift], -1) * (strides * ANCHOR_STRIDES)

    def scores(self, values: Tensor) -> Tensor:
        return self.logits(values).sigmoid() * values[..., 4:5].sigmoid()

    def losses(self, values: Tensor, grid: Grid, targets: Targets) -> dict[str, Tensor]:
        positives = Positives.of(adaptive_selection(grid, targets), values, grid, targets)
        central = centerness(corners_at(positives.true))
        return self.weighted_losses(values, positives, targets, central)

    def weighted_losses(
        self, values: Tensor, positives: Positives, targets: Targets, qualities: Tensor
    ) -> dict[str, Tensor]:
        """The positives' `qualities` are both a target and the weights of their boxes."""
        logits = self.logits(values)
        quality = binary_cross_entropy_with_logits(positives.values[:, 4], qualities, reduction="sum")
        return {
            "label": positives.label_loss(sigmoid_focal_loss(logits, positives.class_targets(1.0, logits)), targets),
            "box": self.box_gain * weighted_mean(giou_loss(self.found(positives), positives.true), qualities),
            "quality": self.quality_gain * quality / positives.divisor,
        }


def centerness(distances: Tensor) -> Tensor:
    pairs = distances.view(-1, 2, 2)
    return (pairs.amin(1) / pairs.amax(1)).prod(1).sqrt()


class PAAHead(ATSSHead):
    """ATSS's head, with positives chosen by their losses, a predicted IoU, and score voting."""

    box_gain, quality_gain = 1.3, 0.5
    plan = replace(ATSSHead.plan, merge="score vote")

    def scores(self, values: Tensor) -> Tensor:
        return super().scores(values).sqrt()

    def losses(self, values: Tensor, grid: Grid, targets: Targets) -> dict[str, Tensor]:
        positives = Positives.of(self.assign(values, grid, targets), values, grid, targets)
        overlap = paired_iou(self.found(positives).detach(), positives.true)
        return self.weighted_losses(values, positives, targets, overlap)

    @torch.no_grad()
    def assign(self, values: Tensor, grid: Grid, targets: Targets) -> Tensor:
        assignment = loose_candidates(grid, targets)
        candidates = Positives.of(assignment, values, grid, targets)
        logits = self.logits(candidates.values)
        label = sigmoid_focal_loss(logits, one_hot(candidates.labels, logits.shape[1]).float()).sum(1)
        box = giou_loss(self.found(candidates), candidates.true)
        return probabilistic_selection(grid, targets, assignment, label + self.box_gain * box)


class GFLV2Head(DenseHead):
    """Each side of a box is a distribution, and how sharp those are predicts the box's quality.

    A cell's values: the bins of four sides, the logit of its box's quality, and the labels.
    """

    def __init__(self, width: int, labels: int) -> None:
        super().__init__(width, labels)
        self.box = predictor(width, 4 * BINS)
        self.quality = nn.Sequential(nn.Conv2d(4 * (_TOP_K + 1), 64, 1), nn.ReLU(), nn.Conv2d(64, 1, 1))

    def predict(self, for_labels: Tensor, for_boxes: Tensor, level: int) -> list[Tensor]:
        sides = self.box(for_boxes) * self.scales[level]
        return [sides, self.quality(distribution_statistics(sides)), self.label(for_labels)]

    def distances(self, values: Tensor, strides: Tensor | int) -> Tensor:
        return (_sides(values).softmax(-1) * torch.arange(BINS, device=values.device).float()).sum(-1) * strides

    def scores(self, values: Tensor) -> Tensor:
        return self.logits(values).sigmoid() * values[..., 4 * BINS : 4 * BINS + 1].sigmoid()

    def losses(self, values: Tensor, grid: Grid, targets: Targets) -> dict[str, Tensor]:
        positives = Positives.of(adaptive_selection(grid, targets), values, grid, targets)
        scores, found = self.scores(values), self.found(positives)
        target = positives.class_targets(paired_iou(found.detach(), positives.true), scores)
        weights = scores[positives.at].detach().amax(1)
        in_bins = (corners_at(positives.true) / positives.strides).clamp(0, BINS - 1.1)
        return {
            "label": positives.label_loss(quality_focal_loss(scores, target), targets),
            "box": 2 * weighted_mean(giou_loss(found, positives.true), weights),
            "sides": 0.25 * weighted_mean(distribution_focal_loss(_sides(positives.values), in_bins).mean(1), weights),
        }


def distribution_statistics(sides: Tensor) -> Tensor:
    """From logits, (batch, 4 x bins, rows, columns): each side's highest probabilities and their mean."""
    tops = [side.softmax(1).topk(_TOP_K, 1).values for side in torch.split(sides, BINS, 1)]
    return torch.cat([part for top in tops for part in (top, top.mean(1, keepdim=True))], 1)


def _sides(values: Tensor) -> Tensor:
    """(..., 4, bins)"""
    return torch.stack(torch.split(values[..., : 4 * BINS], BINS, -1), -2)


class VFNetHead(DenseHead):
    """A first box gives a star of nine points, whose features refine it and score it by its IoU.

    A cell's values: the refined distances and the first ones, in strides, and the labels.
    """

    tower_depth = 3

    def __init__(self, width: int, labels: int) -> None:
        super().__init__(width, labels)
        self.first = nn.Sequential(*tower(width, 1), predictor(width, 4))
        self.label_star, self.box_star = (nn.Conv2d(9 * width, width, 1, bias=False) for _ in range(2))
        self.refine = predictor(width, 4)
        self.refine_scales = nn.Parameter(torch.ones(len(STRIDES)))

    def predict(self, for_labels: Tensor, for_boxes: Tensor, level: int) -> list[Tensor]:
        first = _clamped_exp(self.first(for_boxes) * self.scales[level]) * ANCHOR_STRIDES
        star = _STAR_GRADIENT * first + (1 - _STAR_GRADIENT) * first.detach()
        change = self.refine(self.box_star(star_features(for_boxes, star)).relu()) * self.refine_scales[level]
        return [
            _clamped_exp(change) * first.detach(),
            first,
            self.label(self.label_star(star_features(for_labels, star)).relu()),
        ]

    def distances(self, values: Tensor, strides: Tensor | int) -> Tensor:
        return values[..., :4] * strides

    def scores(self, values: Tensor) -> Tensor:
        return self.logits(values).sigmoid()

    def losses(self, values: Tensor, grid: Grid, targets: Targets) -> dict[str, Tensor]:
        positives = Positives.of(adaptive_selection(grid, targets), values, grid, targets)
        boxes = self.found(positives), corners_at(positives.values[:, 4:8] * positives.strides)
        overlaps = [paired_iou(found.detach(), positives.true).clamp(min=1e-6) for found in boxes]
        refined, first = (
            weighted_mean(giou_loss(found, positives.true), overlap)
            for found, overlap in zip(boxes, overlaps, strict=True)
        )
        logits = self.logits(values)
        label = positives.label_loss(varifocal_loss(logits, positives.class_targets(overlaps[0], logits)), targets)
        return {"label": label, "first box": 1.5 * first, "box": 2 * refined}


def star_features(features: Tensor, distances: Tensor) -> Tensor:
    """Each cell's features at its box's corners, at its own place, and straight across from it on each side.

    `distances` is (batch, 4, rows, columns), in cells. The nine points are stacked along the channels, row by row, so
    a 1 x 1 convolution of the result is a deformable 3 x 3 one.
    """
    left, top, right, bottom = distances.float().unbind(1)
    ones = torch.ones_like(left)
    # Sums of ones give places and sizes in a way that a traced graph keeps for tiles of any size.
    x, y, width, height = ones.cumsum(2) - 0.5, ones.cumsum(1) - 0.5, ones.sum(2, True), ones.sum(1, True)
    across = [2 * place / width - 1 for place in (x - left, x, x + right)]
    down = [2 * place / height - 1 for place in (y - top, y, y + bottom)]
    points = (torch.stack([column, row], 3) for row in down for column in across)
    return torch.cat([grid_sample(features.float(), point, align_corners=False) for point in points], 1)


def _clamped_exp(raw: Tensor) -> Tensor:
    return raw.float().clamp(max=_VFNET_MAX_LOG_SCALE).exp()


HEADS: dict[str, type[DenseHead]] = {"atss": ATSSHead, "gflv2": GFLV2Head, "paa": PAAHead, "vfnet": VFNetHead}
