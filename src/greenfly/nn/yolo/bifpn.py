"""The bi-directional feature pyramid: the pepper paper's equations 7 to 9."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from greenfly.nn.blocks import upsample
from greenfly.nn.yolo.blocks import Conv, EachLevel

EPSILON = 0.0001


def fuse(weights: Tensor, inputs: Sequence[Tensor]) -> Tensor:
    """Equation 7, fast normalised fusion."""
    kept = weights.relu()
    first, *others = (share * each for share, each in zip(kept / (kept.sum() + EPSILON), inputs, strict=True))
    fused: Tensor = sum(others, first)
    return fused


class Node(nn.Module):
    """Fusion with weights of its own, then a separable convolution."""

    def __init__(self, width: int, inputs: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.ones(inputs))
        self.conv = nn.Sequential(nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False), Conv(width, width))

    def forward(self, *inputs: Tensor) -> Tensor:
        mixed: Tensor = self.conv(fuse(self.weights, inputs))
        return mixed


class BiFPN(nn.Module):
    """Three maps, projected to one width. Only the middle one has a node on the way down, and so a skip past it."""

    def __init__(self, inputs: Sequence[int], width: int) -> None:
        super().__init__()
        self.project = EachLevel(Conv(own, width) for own in inputs)
        self.top_down, self.out1, self.out2, self.out3 = (Node(width, count) for count in (2, 2, 3, 2))

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        in1, in2, in3 = self.project(features)
        top_down = self.top_down(in2, upsample(in3))  # equation 8
        out1 = self.out1(in1, upsample(top_down))
        out2 = self.out2(in2, top_down, _downsample(out1))  # equation 9
        return [out1, out2, self.out3(in3, _downsample(out2))]


def _downsample(features: Tensor) -> Tensor:
    return nn.functional.max_pool2d(features, 2)
