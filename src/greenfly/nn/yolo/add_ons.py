"""The pepper paper's three add-ons: CBAM (equations 1 to 4), a Transformer encoder (5 and 6) and BiFPN (7 to 9)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from greenfly.nn.blocks import upsample
from greenfly.nn.yolo.layers import Conv, EachLevel

HEADS = 4
EPSILON = 0.0001

_REDUCTION = 16


class CBAM(nn.Module):
    """The convolutional block attention module."""

    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = width // _REDUCTION
        self.mlp = nn.Sequential(nn.Conv2d(width, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, width, 1))
        self.conv = nn.Sequential(nn.Conv2d(2, 1, 7, padding=3, bias=False), nn.BatchNorm2d(1))

    def channel_attention(self, features: Tensor) -> Tensor:
        """Equation 1."""
        largest, mean = features.amax((2, 3), keepdim=True), features.mean((2, 3), keepdim=True)
        return torch.sigmoid(self.mlp(largest) + self.mlp(mean))

    def spatial_attention(self, features: Tensor) -> Tensor:
        """Equation 3."""
        return torch.sigmoid(self.conv(torch.cat([features.amax(1, keepdim=True), features.mean(1, keepdim=True)], 1)))

    def forward(self, features: Tensor) -> Tensor:
        refined = features * self.channel_attention(features)  # equation 2
        return refined * self.spatial_attention(refined)  # equation 4


class SelfAttention(nn.Module):
    """Takes and gives (batch, tokens, width)."""

    def __init__(self, width: int, heads: int = HEADS) -> None:
        super().__init__()
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))
        self.width, self.heads = width, heads

    def forward(self, tokens: Tensor) -> Tensor:
        batch = tokens.shape[0]
        query, key, value = (
            project(tokens).view(batch, -1, self.heads, self.width // self.heads).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        # Equation 5, for each head: softmax(Q Kᵀ / √d_k) V.
        attended = scaled_dot_product_attention(query, key, value, scale=(self.width // self.heads) ** -0.5)
        # Equation 6: the heads side by side, times W⁰.
        joined: Tensor = self.output(attended.transpose(1, 2).reshape(batch, -1, self.width))
        return joined


class TransformerEncoder(nn.Module):
    """One pre-norm layer over all cells of a feature map. It has no positional encoding, as the paper names none."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attend = nn.Sequential(nn.LayerNorm(width), SelfAttention(width))
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, features: Tensor) -> Tensor:
        cells = features.permute(0, 2, 3, 1)
        tokens = cells.flatten(1, 2)
        tokens = tokens + self.attend(tokens)
        mixed: Tensor = tokens + self.mlp(tokens)
        return mixed.reshape(cells.shape).permute(0, 3, 1, 2)


def fuse(weights: Tensor, inputs: Sequence[Tensor]) -> Tensor:
    """Equation 7, fast normalised fusion."""
    kept = weights.relu()
    first, *others = (share * each for share, each in zip(kept / (kept.sum() + EPSILON), inputs, strict=True))
    fused: Tensor = sum(others, first)
    return fused


class FusionNode(nn.Module):
    """Fusion with weights of its own, then a separable convolution."""

    def __init__(self, width: int, inputs: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.ones(inputs))
        self.conv = nn.Sequential(nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False), Conv(width, width))

    def forward(self, *inputs: Tensor) -> Tensor:
        mixed: Tensor = self.conv(fuse(self.weights, inputs))
        return mixed


class BiFPN(nn.Module):
    """The bi-directional feature pyramid on three maps. Only the middle one has a top-down node, and a skip past it."""

    def __init__(self, inputs: Sequence[int], width: int) -> None:
        super().__init__()
        self.project = EachLevel(Conv(own, width) for own in inputs)
        self.top_down, self.out1, self.out2, self.out3 = (FusionNode(width, count) for count in (2, 2, 3, 2))

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        in1, in2, in3 = self.project(features)
        top_down = self.top_down(in2, upsample(in3))  # equation 8
        out1 = self.out1(in1, upsample(top_down))
        out2 = self.out2(in2, top_down, _downsample(out1))  # equation 9
        return [out1, out2, self.out3(in3, _downsample(out2))]


def _downsample(features: Tensor) -> Tensor:
    return nn.functional.max_pool2d(features, 2)
