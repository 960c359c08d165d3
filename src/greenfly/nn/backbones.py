"""Backbones: pictures in, feature maps out, finest first."""

from typing import Self

import timm
import torch
from torch import Tensor, nn

from greenfly.errors import GreenflyError

MOBILENET_WEIGHTS = "mobilenetv4_conv_small.e2400_r224_in1k"
RESNETS = {"resnet18": (128, 256, 512), "resnet50": (512, 1024, 2048)}

_IMAGENET_MEAN = 255 * torch.tensor([0.485, 0.456, 0.406]).view(1, 3, 1, 1)
_IMAGENET_DEVIATION = 255 * torch.tensor([0.229, 0.224, 0.225]).view(1, 3, 1, 1)


class MobileNet(nn.Module):
    """MobileNetV4-conv-small, cut after stride 16. It takes pixel values from 0 to 255."""

    channels = (32, 64, 96)

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        whole = _timm_model(MOBILENET_WEIGHTS, pretrained)
        self.stem = _fixed_stem(whole.get_submodule("conv_stem"), whole.get_submodule("bn1"))
        self.stages = nn.ModuleList(list(whole.get_submodule("blocks").children())[:3])

    def forward(self, pictures: Tensor) -> list[Tensor]:
        features = [self.stem(pictures).relu_()]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[1:]


class ResNet(nn.Module):
    """At strides 8, 16 and 32. As in the cluster paper's detectors, the first stage and all statistics are frozen."""

    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__()
        whole = _timm_model(f"{name}.a1_in1k", pretrained)
        first = map(whole.get_submodule, ("conv1", "bn1", "act1", "maxpool", "layer1"))
        self.frozen = nn.Sequential(*first).requires_grad_(False)
        self.stages = nn.ModuleList(whole.get_submodule(f"layer{number}") for number in (2, 3, 4))
        self.channels = RESNETS[name]

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def forward(self, pictures: Tensor) -> list[Tensor]:
        features = [self.frozen(standardised(pictures))]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[1:]


def standardised(pictures: Tensor) -> Tensor:
    return (pictures - _IMAGENET_MEAN.to(pictures.device)) / _IMAGENET_DEVIATION.to(pictures.device)


def _timm_model(name: str, pretrained: bool) -> nn.Module:
    try:
        return timm.create_model(name, pretrained=pretrained).eval()
    except OSError as error:
        raise GreenflyError(
            f"Cannot download the ImageNet weights timm/{name} from huggingface.co. "
            "Connect once, or start from a model file."
        ) from error


@torch.no_grad()
def _fixed_stem(convolution: nn.Module, norm: nn.Module) -> nn.Module:
    """One layer for input statistics, convolution and norm. Its edge filters suit any photo and are not trained,
    which spares a fifth of each step."""
    stem: nn.Module = nn.utils.fuse_conv_bn_eval(convolution, norm)  # type: ignore[type-var, arg-type]
    weight = stem.get_parameter("weight").div_(_IMAGENET_DEVIATION)
    stem.get_parameter("bias").sub_((weight * _IMAGENET_MEAN).sum((1, 2, 3)))
    return stem.requires_grad_(False)
