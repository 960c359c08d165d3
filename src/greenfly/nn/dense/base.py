"""What the four heads share: two towers that serve every level, and decoding cells to boxes."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn

from greenfly.core.model import RunPlan
from greenfly.nn.blocks import relabelled
from greenfly.nn.dense.assigners import BACKGROUND, STRIDES, Grid, corners_at
from greenfly.nn.detector import Head, Targets

GROUPS = 32
_PRIOR = 0.01


class Positives(NamedTuple):
    """The P cells that are assigned a box."""

    at: tuple[Tensor, Tensor]
    """Their pictures and cells."""
    values: Tensor
    """(P, channels)"""
    strides: Tensor
    """(P, 1)"""
    true: Tensor
    """(P, 4) corners, relative to the anchors' centres."""
    labels: Tensor

    @classmethod
    def of(cls, assignment: Tensor, values: Tensor, grid: Grid, targets: Targets) -> "Positives":
        pictures, cells = (assignment != BACKGROUND).nonzero(as_tuple=True)
        box = assignment[pictures, cells]
        true = targets.corners[box] - grid.centres[cells].repeat(1, 2)
        return cls((pictures, cells), values[pictures, cells], grid.strides[cells], true, targets.labels[box])

    @property
    def divisor(self) -> int:
        """Their number, or 1 if there are none."""
        return max(len(self.labels), 1)

    def class_targets(self, qualities: Tensor | float, like: Tensor) -> Tensor:
        """(batch, N, labels) targets: these qualities at the positives' own labels, and 0 elsewhere."""
        target = torch.zeros_like(like)
        target[*self.at, self.labels] = qualities
        return target

    def label_loss(self, losses: Tensor, targets: Targets) -> Tensor:
        """(batch, N, labels) losses, summed as far as the labels are trusted, over the number of positives."""
        trust = targets.trust[:, None].repeat(1, losses.shape[1], 1)
        trust[self.at] = 1
        return (losses * trust).sum() / self.divisor


def weighted_mean(losses: Tensor, weights: Tensor) -> Tensor:
    return (losses * weights).sum() / weights.sum().clamp(min=1e-6)


def predictor(inputs: int, outputs: int, bias: bool = True) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, 3, padding=1, bias=bias)
    nn.init.normal_(layer.weight, std=0.01)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


def tower(width: int, depth: int) -> nn.Sequential:
    layers = ((predictor(width, width, bias=False), nn.GroupNorm(GROUPS, width), nn.ReLU()) for _ in range(depth))
    return nn.Sequential(*(part for layer in layers for part in layer))


class DenseHead(Head):
    """A level's values are (batch, rows, columns, channels), and the last channels are the labels' logits."""

    tower_depth = 4
    plan = RunPlan(
        strides=STRIDES,
        tile=400,
        margin=48,
        align=16,
        scale=1.0,
        levels=1,
        min_length=0,
        max_length=400,
        merge="nms",
        max_overlap=0.6,
        joins_seams=True,
    )

    def __init__(self, width: int, labels: int) -> None:
        super().__init__()
        self.label_tower, self.box_tower = tower(width, self.tower_depth), tower(width, self.tower_depth)
        self.label = predictor(width, labels)
        self.label.get_parameter("bias").data.fill_(math.log(_PRIOR / (1 - _PRIOR)))
        self.scales = nn.Parameter(torch.ones(len(STRIDES)))

    @abstractmethod
    def predict(self, for_labels: Tensor, for_boxes: Tensor, level: int) -> list[Tensor]:
        """From the towers' features, the level's values in parts of (batch, channels, rows, columns)."""

    @abstractmethod
    def distances(self, values: Tensor, strides: Tensor | int) -> Tensor:
        """(..., 4) pixels from an anchor's centre to the left, top, right and bottom."""

    @abstractmethod
    def scores(self, values: Tensor) -> Tensor:
        """(..., labels)"""

    @abstractmethod
    def losses(self, values: Tensor, grid: Grid, targets: Targets) -> dict[str, Tensor]:
        """For the values of all cells, (batch, N, channels)."""

    def logits(self, values: Tensor) -> Tensor:
        return values[..., -self.label.out_channels :]

    def found(self, positives: Positives) -> Tensor:
        return corners_at(self.distances(positives.values, positives.strides))

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        return [
            torch.cat(self.predict(self.label_tower(own), self.box_tower(own), level), 1).permute(0, 2, 3, 1)
            for level, own in enumerate(features)
        ]

    def loss(self, raw: list[Tensor], targets: Targets) -> dict[str, Tensor]:
        grid = Grid.of([level.shape[1:3] for level in raw], raw[0].device)
        return self.losses(torch.cat([level.flatten(1, 2) for level in raw], 1), grid, targets)

    def decode(self, raw: list[Tensor]) -> list[Tensor]:
        outputs = []
        for values, stride in zip(raw, STRIDES, strict=True):
            corners = corners_at(self.distances(values, stride)) - stride / 2
            outputs += [self.scores(values).amax(3)[:, None], torch.cat([corners, self.logits(values)], 3)]
        return outputs

    def plan_for(self, crop: int) -> RunPlan:
        return replace(self.plan, tile=crop, margin=crop // 8, max_length=crop)

    def relabel(self, origins: Sequence[int | None]) -> None:
        self.label = relabelled(self.label, origins)
