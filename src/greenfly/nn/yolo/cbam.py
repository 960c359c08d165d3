"""The convolutional block attention module: the pepper paper's equations 1 to 4."""

import torch
from torch import Tensor, nn

_REDUCTION = 16


class CBAM(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = width // _REDUCTION
        self.mlp = nn.Sequential(nn.Conv2d(width, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, width, 1))
        self.conv = nn.Sequential(nn.Conv2d(2, 1, 7, padding=3, bias=False), nn.BatchNorm2d(1))

    def channel_gate(self, features: Tensor) -> Tensor:
        """Equation 1."""
        largest, mean = features.amax((2, 3), keepdim=True), features.mean((2, 3), keepdim=True)
        return torch.sigmoid(self.mlp(largest) + self.mlp(mean))

    def spatial_gate(self, features: Tensor) -> Tensor:
        """Equation 3."""
        return torch.sigmoid(self.conv(torch.cat([features.amax(1, keepdim=True), features.mean(1, keepdim=True)], 1)))

    def forward(self, features: Tensor) -> Tensor:
        refined = features * self.channel_gate(features)  # equation 2
        return refined * self.spatial_gate(refined)  # equation 4
