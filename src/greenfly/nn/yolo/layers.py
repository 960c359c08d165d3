"""The layers that the YOLO networks are made of."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Activation = Callable[[], nn.Module]


class Conv(nn.Sequential):
    def __init__(
        self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1, activation: Activation = nn.SiLU
    ) -> None:
        super().__init__(
            nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
            nn.BatchNorm2d(outputs, eps=0.001, momentum=0.03),
            activation(),
        )


class Focus(nn.Sequential):
    """Moves each 2 x 2 block of pixels into channels. The norm makes the scale of pixel values immaterial."""

    def __init__(self, outputs: int) -> None:
        super().__init__(nn.PixelUnshuffle(2), Conv(12, outputs, 3))


class Bottleneck(nn.Module):
    def __init__(self, width: int, squeezed: int, residual: bool, activation: Activation = nn.SiLU) -> None:
        super().__init__()
        self.pair = nn.Sequential(Conv(width, squeezed, 1, 1, activation), Conv(squeezed, width, 3, 1, activation))
        self.residual = residual

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.pair(features)
        return features + change if self.residual else change


class CSPBlock(nn.Module):
    """Cross-stage partial: two branches of width `half`, of which one goes through `deep`, concatenated."""

    def __init__(self, inputs: int, half: int, outputs: int, deep: list[nn.Module], activation: Activation) -> None:
        super().__init__()
        self.deep = nn.Sequential(Conv(inputs, half, activation=activation), *deep)
        self.shallow = Conv(inputs, half, activation=activation)
        self.join = Conv(2 * half, outputs, activation=activation)

    def forward(self, features: Tensor) -> Tensor:
        joined: Tensor = self.join(torch.cat([self.deep(features), self.shallow(features)], 1))
        return joined


class C3(CSPBlock):
    def __init__(self, inputs: int, outputs: int, depth: int = 1, residual: bool = False) -> None:
        half = outputs // 2
        super().__init__(inputs, half, outputs, [Bottleneck(half, half, residual) for _ in range(depth)], nn.SiLU)


class SPP(nn.Module):
    """Spatial pyramid pooling: the features beside their max pools of 5, 9 and 13, so four times as wide."""

    def forward(self, features: Tensor) -> Tensor:
        pooled = [features]
        for _ in range(3):  # Each pool of 5 reaches 4 cells further than the last.
            pooled.append(nn.functional.max_pool2d(pooled[-1], 5, 1, 2))
        return torch.cat(pooled, 1)


class Stages(nn.ModuleList):
    """A backbone: stages in a row, of which the last three give the maps at strides 8, 16 and 32."""

    def forward(self, pictures: Tensor) -> list[Tensor]:
        features = [pictures]
        for stage in self:
            features.append(stage(features[-1]))
        return features[-3:]


class EachLevel(nn.ModuleList):
    """One module for each feature map."""

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        return [module(level) for module, level in zip(self, features, strict=True)]
