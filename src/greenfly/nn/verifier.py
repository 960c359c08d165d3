"""The second stage's networks: a frozen DINOv2, and a head that scores boxes from its features, as in Fast R-CNN."""

import timm
import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from greenfly.nn.backbones import standardised

DINOV2_WEIGHTS = "vit_small_patch14_reg4_dinov2.lvd142m"
PATCH = 14
FEATURES = 2 * 384

_BLOCKS = (6, 11)  # The middle of the network knows shapes, and its end knows things.
_SAMPLED_AT = (-0.4, 0.0, 0.4)  # Of a box's side, from its middle.


class Encoder(nn.Module):
    """From uint8 RGB, (batch, side, side, 3), to the class token and each patch's, (batch, 1 + patches, FEATURES)."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.vit = timm.create_model(DINOV2_WEIGHTS, pretrained=True, img_size=side).eval().requires_grad_(False)

    def forward(self, pixels: Tensor) -> Tensor:
        pictures = standardised(pixels.permute(0, 3, 1, 2).float())
        blocks = self.vit.forward_intermediates(  # type: ignore[operator]
            pictures, _BLOCKS, return_prefix_tokens=True, output_fmt="NLC", intermediates_only=True
        )
        tokens = [torch.cat([prefix[:, :1], patches], 1) for patches, prefix in blocks]
        return torch.cat([layer_norm(each, (FEATURES // 2,)) for each in tokens], 2)


class VerifierHead(nn.Module):
    """For each box, (batch, boxes, 4) in pixels: the logit of being an insect, and then one for each label."""

    def __init__(self, labels: int, side: int, width: int = 96, hidden: int = 256) -> None:
        super().__init__()
        self.cells = side // PATCH
        self.project = nn.Sequential(nn.Linear(FEATURES, width), nn.GELU())
        self.mix = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=1, groups=width), nn.Conv2d(width, width, 1), nn.GELU()
        )
        self.context = nn.Sequential(nn.Dropout(0.3), nn.Linear(FEATURES, 32), nn.GELU(), nn.Linear(32, hidden))
        self.region = nn.Sequential(nn.Dropout(0.1), nn.Linear(len(_SAMPLED_AT) ** 2 * width, hidden))
        self.shape = nn.Linear(6, hidden)
        self.score = nn.Sequential(
            nn.GELU(), nn.Linear(hidden, hidden // 2), nn.GELU(), nn.Linear(hidden // 2, 1 + labels)
        )

    def forward(self, tokens: Tensor, boxes: Tensor) -> Tensor:
        grid = self.project(tokens[:, 1:]).unflatten(1, (self.cells, self.cells)).permute(0, 3, 1, 2)
        grid = (grid + self.mix(grid)).flatten(2).transpose(1, 2)
        centres, sizes = (boxes[..., :2] + boxes[..., 2:]) / (2 * PATCH), (boxes[..., 2:] - boxes[..., :2]) / PATCH
        # RoIAlign, as a product with bilinear weights, which every runtime has.
        points = (centres[..., None] + sizes[..., None] * torch.tensor(_SAMPLED_AT) - 0.5).clamp(0, self.cells - 1)
        across, down = (1 - (points[..., None] - torch.arange(self.cells)).abs()).clamp(min=0).unbind(2)
        weights = down[:, :, :, None, :, None] * across[:, :, None, :, None, :]
        regions = (weights.reshape(len(tokens), -1, self.cells**2) @ grid).reshape(
            len(tokens), -1, self.region[1].in_features
        )
        phase = 2 * torch.pi * centres
        shape = torch.cat([sizes.clamp(min=0.1).log(), phase.sin(), phase.cos()], 2)
        logits: Tensor = self.score(self.region(regions) + self.shape(shape) + self.context(tokens[:, :1]))
        return logits
