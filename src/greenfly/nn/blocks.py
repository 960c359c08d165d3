"""Layers that several networks share, and two top-down necks: ours, and the FPN."""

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


class FPN(nn.Module):
    """The feature pyramid network: three maps in and five out. The last two come from strided convolutions."""

    def __init__(self, inputs: Sequence[int], width: int, relu_before_last: bool) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(nn.Conv2d(own, width, 1) for own in inputs)
        self.smooth = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in inputs)
        self.p6, self.p7 = (nn.Conv2d(width, width, 3, 2, 1) for _ in range(2))
        self.relu_before_last = relu_before_last
        for name, weight in self.named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(weight)
            else:
                nn.init.xavier_uniform_(weight)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        mixed = [lateral(level) for lateral, level in zip(self.lateral, features, strict=True)]
        for level in (1, 0):
            mixed[level] = mixed[level] + nn.functional.interpolate(mixed[level + 1], mixed[level].shape[2:])
        outputs = [smooth(level) for smooth, level in zip(self.smooth, mixed, strict=True)]
        p6 = self.p6(outputs[-1])
        return [*outputs, p6, self.p7(p6.relu() if self.relu_before_last else p6)]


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
