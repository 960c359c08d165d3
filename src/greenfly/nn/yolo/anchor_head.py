"""What the YOLO heads share: three anchors in each cell of three levels."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot

from greenfly.core.plan import RunPlan
from greenfly.nn.detector import Head, Targets
from greenfly.nn.relabel import relabelled
from greenfly.nn.yolo.anchors import V3_ANCHORS, fitted_anchors
from greenfly.nn.yolo.assigners import Matches, match_cells

STRIDES = (8, 16, 32)
PER_CELL = 3
_BOX_AND_OBJECT = 5
_PRIOR = 0.005


class Level(NamedTuple):
    """One level's predictions, paired with the truth."""

    number: int
    values: Tensor
    """(batch, anchors, rows, columns, 5 + labels): x, y, width, height, objectness and labels, all raw."""
    at: tuple[Tensor, ...]
    """The index into `values` of the P positives."""
    anchors: Tensor
    """(P, 2)"""
    found: Tensor
    """(P, 4) corners, relative to the middles of their cells."""
    true: Tensor
    """(P, 4) likewise."""
    labels: Tensor
    """(P,)"""
    weights: Tensor
    """(batch, anchors, rows, columns): how far each objectness loss counts."""

    def object_losses(self, positives: Tensor) -> Tensor:
        """Where two boxes share an anchor of a cell, the higher target holds."""
        wanted = torch.zeros_like(self.weights)
        cells = torch.arange(wanted.numel(), device=wanted.device).view_as(wanted)
        wanted.view(-1).scatter_reduce_(0, cells[self.at], positives, "amax")
        return binary_cross_entropy_with_logits(self.values[..., 4], wanted, self.weights, reduction="none")

    def label_losses(self) -> Tensor:
        """(P, labels). A lone label is not learned."""
        logits = self.values[self.at][:, _BOX_AND_OBJECT:]
        wanted = one_hot(self.labels, logits.shape[1]).float()
        return binary_cross_entropy_with_logits(logits, wanted, reduction="none") * (logits.shape[1] > 1)


class AnchorHead(Head):
    """A predictor's channels run value by value, and within each value anchor by anchor."""

    stock_anchors: Sequence[tuple[int, int]] = V3_ANCHORS
    centre_scales = (1.0, 1.0, 1.0)
    uses_neighbours = False
    anchors: Tensor

    def __init__(self, channels: Sequence[int], labels: int, sees_whole_tile: bool = False) -> None:
        super().__init__()
        self.predictors = nn.ModuleList(nn.Conv2d(own, PER_CELL * (_BOX_AND_OBJECT + labels), 1) for own in channels)
        self.register_buffer("anchors", torch.tensor(self.stock_anchors, dtype=torch.float32))
        for predictor in self.predictors:
            predictor.get_parameter("bias").data.view(-1, PER_CELL)[4] = math.log(_PRIOR / (1 - _PRIOR))
        self.plan = RunPlan(
            strides=tuple(stride for stride in STRIDES for _ in range(PER_CELL)),
            tile=256,
            margin=32,
            align=32,
            scale=1.0,
            levels=6,
            min_length=24,
            max_length=76,
            merge="nms",
            max_overlap=0.45,
            exact_tile=sees_whole_tile,
        )

    @abstractmethod
    def suits(self, sizes: Tensor) -> Tensor:
        """(boxes, 9): which anchors answer for boxes of these widths and heights."""

    @abstractmethod
    def growth(self, raw: Tensor) -> Tensor:
        """A side against its anchor's."""

    def offset(self, raw: Tensor, level: int) -> Tensor:
        """A centre's distance from the middle of its cell, in pixels."""
        return (raw.sigmoid() - 0.5) * (self.centre_scales[level] * STRIDES[level])

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        return [predictor(level) for predictor, level in zip(self.predictors, features, strict=True)]

    def plan_for(self, crop: int) -> RunPlan:
        """Tiles are as large as the training crops, and the longest boxes grow with them."""
        tile = max(crop, 256)
        return replace(self.plan, tile=tile, margin=tile // 8, min_length=tile * 24 / 256, max_length=tile * 76 / 256)

    def adapt(self, sizes: Tensor) -> None:
        self.anchors = fitted_anchors(self.anchors, sizes)

    def relabel(self, origins: Sequence[int | None]) -> None:
        self.predictors = nn.ModuleList(relabelled(old, origins, _BOX_AND_OBJECT, PER_CELL) for old in self.predictors)

    def decode(self, raw: list[Tensor]) -> list[Tensor]:
        outputs = []
        for level, values in enumerate(raw):
            labels = int(values.shape[1]) // PER_CELL - _BOX_AND_OBJECT
            centres, sides, scores, logits = torch.split(values, [PER_CELL * count for count in (2, 2, 1, labels)], 1)
            centres = self.offset(centres, level)
            reach = self.growth(sides) * (self.level_anchors(level).T.reshape(1, -1, 1, 1) / 2)
            details = torch.cat([centres - reach, centres + reach, logits], 1).permute(0, 2, 3, 1)
            scores = scores.sigmoid()
            if labels > 1:
                scores = scores * torch.stack(torch.split(logits, PER_CELL, 1)).amax(0).sigmoid()
            for anchor in range(PER_CELL):
                outputs += [scores[:, anchor : anchor + 1], details[..., anchor::PER_CELL]]
        return outputs

    def level_anchors(self, level: int) -> Tensor:
        return self.anchors[PER_CELL * level : PER_CELL * (level + 1)]

    def corners(self, values: Tensor, anchors: Tensor, level: int) -> Tensor:
        """Relative to the middle of the cell."""
        centres, reach = self.offset(values[..., :2], level), self.growth(values[..., 2:4]) * anchors / 2
        return torch.cat([centres - reach, centres + reach], -1)

    def levels(self, raw: list[Tensor], targets: Targets) -> Iterator[Level]:
        corners = targets.corners
        centres, suits = (corners[:, :2] + corners[:, 2:]) / 2, self.suits(corners[:, 2:] - corners[:, :2])
        for level, (packed, own) in enumerate(zip(raw, torch.split(suits, PER_CELL, 1), strict=True)):
            values = torch.unflatten(packed, 1, (-1, PER_CELL)).permute(0, 2, 3, 4, 1)
            matches = match_cells(centres / STRIDES[level], own, values.shape[2], values.shape[3], self.uses_neighbours)
            weights = targets.trust_in(values[..., _BOX_AND_OBJECT:])
            weights[targets.picture[matches.box], *matches[1:]] = 0
            asked = ~targets.faint[matches.box]
            box, anchor, row, column = Matches(*(part[asked] for part in matches))
            at = (targets.picture[box], anchor, row, column)
            weights[at] = 1
            anchors = self.level_anchors(level)[anchor]
            true = corners[box] - (torch.stack([column, row, column, row], 1) + 0.5) * STRIDES[level]
            found = self.corners(values[at], anchors, level)
            yield Level(level, values, at, anchors, found, true, targets.labels[box], weights)
