"""VFNet: a first box gives a star of nine points, whose features refine it and score it by its IoU."""

import torch
from torch import Tensor, nn
from torch.nn.functional import grid_sample

from greenfly.nn.dense.assigners import adaptive_selection
from greenfly.nn.dense.fpn import STRIDES
from greenfly.nn.dense.grid import ANCHOR_STRIDES, Grid, corners_at
from greenfly.nn.dense.head import DenseHead, Positives, predictor, tower, weighted_mean
from greenfly.nn.detector import Targets
from greenfly.nn.losses import giou_loss, paired_iou, varifocal_loss

_STAR_GRADIENT = 0.1
_MOST_GROWTH = 6.0  # As a logarithm.


def at_star(features: Tensor, distances: Tensor) -> Tensor:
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


class VFNetHead(DenseHead):
    """A cell's values: the refined distances and the first ones, in strides, and the labels."""

    tower_depth = 3

    def __init__(self, width: int, labels: int) -> None:
        super().__init__(width, labels)
        self.first = nn.Sequential(*tower(width, 1), predictor(width, 4))
        self.label_star, self.box_star = (nn.Conv2d(9 * width, width, 1, bias=False) for _ in range(2))
        self.refine = predictor(width, 4)
        self.refine_scales = nn.Parameter(torch.ones(len(STRIDES)))

    def predict(self, for_labels: Tensor, for_boxes: Tensor, level: int) -> list[Tensor]:
        first = _growth(self.first(for_boxes) * self.scales[level]) * ANCHOR_STRIDES
        star = _STAR_GRADIENT * first + (1 - _STAR_GRADIENT) * first.detach()
        change = self.refine(self.box_star(at_star(for_boxes, star)).relu()) * self.refine_scales[level]
        return [_growth(change) * first.detach(), first, self.label(self.label_star(at_star(for_labels, star)).relu())]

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
        label = positives.label_loss(varifocal_loss(logits, positives.spread(overlaps[0], logits)), targets)
        return {"label": label, "first box": 1.5 * first, "box": 2 * refined}


def _growth(raw: Tensor) -> Tensor:
    return raw.float().clamp(max=_MOST_GROWTH).exp()
