"""Backbones: pictures in, feature maps out, finest first."""

import timm
import torch
from torch import Tensor, nn

from greenfly.core.errors import GreenflyError

MOBILENET_WEIGHTS = "mobilenetv4_conv_small.e2400_r224_in1k"

_IMAGENET_MEAN = 255 * torch.tensor([0.485, 0.456, 0.406]).view(1, 3, 1, 1)
_IMAGENET_DEVIATION = 255 * torch.tensor([0.229, 0.224, 0.225]).view(1, 3, 1, 1)
_INPUT_UNIT = 64.0


class MobileNet(nn.Module):
    """MobileNetV4-conv-small, cut after stride 16. It takes pixel values from 0 to 255."""

    channels = (32, 64, 96)
    strides = (4, 8, 16)

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        try:
            whole = timm.create_model(MOBILENET_WEIGHTS, pretrained=pretrained)
        except OSError as error:
            raise GreenflyError(
                f"Cannot download the ImageNet weights timm/{MOBILENET_WEIGHTS} from huggingface.co. "
                "Connect once, or start from a model file."
            ) from error
        self.stem, self.stem_norm = whole.get_submodule("conv_stem"), whole.get_submodule("bn1")
        self.stages = nn.ModuleList(list(whole.get_submodule("blocks").children())[:3])
        self._absorb_normalisation()

    @torch.no_grad()
    def _absorb_normalisation(self) -> None:
        """Move ImageNet's input statistics into the stem, so that counting spends nothing on them."""
        weight = self.stem.get_parameter("weight")
        self.stem_norm.get_buffer("running_mean").add_((weight * _IMAGENET_MEAN / _IMAGENET_DEVIATION).sum((1, 2, 3)))
        weight.mul_(_INPUT_UNIT / _IMAGENET_DEVIATION)

    def forward(self, pictures: Tensor) -> list[Tensor]:
        features = [self.stem_norm(self.stem(pictures * (1 / _INPUT_UNIT)))]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[1:]
