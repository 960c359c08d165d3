"""How YOLOv5, YOLOv3 and YOLOv4 each assign, size and punish their anchors."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torchvision.ops import box_iou

from greenfly.nn.detector import Targets
from greenfly.nn.losses import ciou_loss
from greenfly.nn.yolo.anchor_head import STRIDES, AnchorHead, Level
from greenfly.nn.yolo.anchors import V4_ANCHORS, within_ratio
from greenfly.nn.yolo.assigners import best_shaped


class V5Head(AnchorHead):
    centre_scales = (2.0, 2.0, 2.0)
    uses_neighbours = True
    _LEVEL_GAINS = (4.0, 1.0, 0.4)
    _BATCH = 16  # The loss is multiplied by the paper's batch size, however a batch is shared out here.

    def suits(self, sizes: Tensor) -> Tensor:
        return within_ratio(sizes, self.anchors)

    def growth(self, raw: Tensor) -> Tensor:
        return (2 * raw.sigmoid()).square()

    def loss(self, raw: list[Tensor], targets: Targets) -> dict[str, Tensor]:
        terms = []
        for level in self.levels(raw, targets):
            misfit, labels = ciou_loss(level.found, level.true), level.label_losses()
            objects = level.object_losses((1 - misfit.detach()).clamp(min=0)).mean() * self._LEVEL_GAINS[level.number]
            terms.append(torch.stack([misfit.sum() / max(len(misfit), 1), objects, labels.sum() / max(len(labels), 1)]))
        box, objects, label = torch.stack(terms).sum(0) * self._BATCH
        area = raw[0][0, 0].numel() * STRIDES[0] ** 2 / 640**2
        # The mean over labels and the gain of 0.5 labels / 80 leave their sum, times 0.5 / 80.
        return {"box": 0.05 * box, "object": area * objects, "label": 0.5 / 80 * label}


class V3Head(AnchorHead):
    _IGNORED_IOU = 0.7
    _GAIN = 0.1  # Darknet's summed losses go with a rate of 0.001, and the paper's rate is 0.01.
    _MOST_GROWTH = 8.0

    def suits(self, sizes: Tensor) -> Tensor:
        return best_shaped(sizes, self.anchors)

    def growth(self, raw: Tensor) -> Tensor:
        return raw.clamp(max=self._MOST_GROWTH).exp()

    def box_losses(self, level: Level) -> Tensor:
        """Cross entropy for the centre and squared error for the log sides. Small boxes count up to twice."""
        values, stride = level.values[level.at], STRIDES[level.number]
        place, sides = (level.true[:, :2] + level.true[:, 2:]) / 2 / stride + 0.5, level.true[:, 2:] - level.true[:, :2]
        centre = binary_cross_entropy_with_logits(values[:, :2], place, reduction="none")
        size = (values[:, 2:4] - (sides.clamp(min=1) / level.anchors).log()).square() / 2
        share = sides.prod(1) / (level.weights[0, 0].numel() * stride**2)
        return (centre + size).sum(1) * (2 - share.clamp(max=1))

    def loss(self, raw: list[Tensor], targets: Targets) -> dict[str, Tensor]:
        terms = []
        for level in self.levels(raw, targets):
            level.weights[self._near_misses(level, targets)] = 0
            level.weights[level.at] = 1
            objects = level.object_losses(torch.ones_like(level.found[:, 0]))
            terms.append(torch.stack([self.box_losses(level).sum(), objects.sum(), level.label_losses().sum()]))
        box, objects, label = torch.stack(terms).sum(0) * self._GAIN / len(raw[0])
        return {"box": box, "object": objects, "label": label}

    @torch.no_grad()
    def _near_misses(self, level: Level, targets: Targets) -> Tensor:
        """Predictions that fit a true box well are not punished for it."""
        rows, columns = (torch.arange(count, device=self.anchors.device) for count in level.weights.shape[2:])
        middles = (torch.stack(torch.meshgrid(columns, rows, indexing="xy") * 2, 2) + 0.5) * STRIDES[level.number]
        found = self.corners(level.values, self.level_anchors(level.number)[:, None, None], level.number) + middles
        near = [
            (box_iou(own.reshape(-1, 4), targets.corners[targets.picture == picture]) > self._IGNORED_IOU).any(1)
            for picture, own in enumerate(found)
        ]
        return torch.stack(near).view(level.weights.shape)


class V4Head(V3Head):
    stock_anchors = V4_ANCHORS
    centre_scales = (1.2, 1.1, 1.05)

    def suits(self, sizes: Tensor) -> Tensor:
        return best_shaped(sizes, self.anchors, also_above=0.213)

    def box_losses(self, level: Level) -> Tensor:
        return 0.07 * ciou_loss(level.found, level.true)
