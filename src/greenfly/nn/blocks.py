"""Layers that several networks share, and our top-down neck."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class ConvNormAct(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, kernel: int = 1) -> None:
        super().__init__(
            nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
        )


def upsample(features: Tensor) -> Tensor:
    doubled: Tensor = nn.functional.interpolate(features, scale_factor=2.0, mode="nearest")
    return doubled


class TopDown(nn.Module):
    """Add each coarser map to the next finer one, then mix. Gives one map for each input but the coarsest."""

    def __init__(self, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        super().__init__()
        above = [*outputs[1:], inputs[-1]]
        self.project = nn.ModuleList(ConvNormAct(wide, own) for wide, own in zip(above, inputs[:-1], strict=True))
        self.mix = nn.ModuleList(ConvNormAct(own, out, 3) for own, out in zip(inputs[:-1], outputs, strict=True))

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        mixed = [features[-1]]
        for level in reversed(range(len(self.mix))):
            mixed.insert(0, self.mix[level](features[level] + upsample(self.project[level](mixed[0]))))
        return mixed[:-1]


@torch.no_grad()
def relabelled(old: nn.Module, origins: Sequence[int | None], leading: int = 0, group: int = 1) -> nn.Conv2d:
    """For a convolution whose outputs are `leading` other values and then the labels, each `group` channels wide.

    A label keeps the weights of the old label with that index, or with None starts from the mean of them all.
    """
    _, inputs, kernel, _ = old.get_parameter("weight").shape
    new = nn.Conv2d(inputs, group * (leading + len(origins)), kernel, padding=kernel // 2)
    for name, before in old.named_parameters():
        others, labels = torch.unflatten(before, 0, (-1, group)).tensor_split([leading])
        chosen = [labels.mean(0) if origin is None else labels[origin] for origin in origins]
        new.get_parameter(name).copy_(torch.cat([*others, *chosen]))
    return new
