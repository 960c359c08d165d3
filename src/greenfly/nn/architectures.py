"""The detectors that `greenfly train --arch` can build."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

from greenfly.errors import GreenflyError
from greenfly.nn.backbones import RESNETS, MobileNet, ResNet
from greenfly.nn.blocks import FPN, TopDown
from greenfly.nn.centre_head import CentreHead
from greenfly.nn.dense.heads import HEADS
from greenfly.nn.detector import Detector
from greenfly.nn.yolo.detectors import yolov3, yolov4, yolov5s

_WIDTHS = (64, 128, 256)


class Architecture(NamedTuple):
    build: Callable[[int, bool], Detector]
    """Takes the number of labels, and whether to load the backbone's pretrained weights."""
    starts_from: str = "ImageNet weights (timm)"


def _greenfly(labels: int, pretrained: bool) -> Detector:
    widths = (32, 64)
    return Detector(MobileNet(pretrained), TopDown(MobileNet.channels, widths), CentreHead(widths, labels))


def _dense(name: str, backbone: str, width: int, labels: int, pretrained: bool) -> Detector:
    """One of the cluster paper's four detectors."""
    network = ResNet(backbone, pretrained)
    return Detector(network, FPN(network.channels, width, name == "vfnet"), HEADS[name](width, labels))


def _from_scratch(build: Callable[[int], Detector]) -> Architecture:
    return Architecture(lambda labels, _: build(labels), "random weights")


ARCHITECTURES = {
    "greenfly": Architecture(_greenfly),
    "yolov5s": _from_scratch(yolov5s),
    "yolov5s-cbam": _from_scratch(partial(yolov5s, cbam=True)),
    "yolov5s-bifpn": _from_scratch(partial(yolov5s, bifpn=True)),
    "yolov5s-transformer": _from_scratch(partial(yolov5s, transformer=True)),
    "yolov5s-aphid": _from_scratch(partial(yolov5s, cbam=True, bifpn=True, transformer=True)),
    "yolov3": _from_scratch(yolov3),
    "yolov4": _from_scratch(yolov4),
    **{name: Architecture(partial(_dense, name, "resnet50", 256)) for name in HEADS},
}
_RESIZED = {
    f"{name}-{backbone}-{width}": Architecture(partial(_dense, name, backbone, width))
    for name, backbone, width in product(HEADS, RESNETS, _WIDTHS)
}


def architecture_named(name: str) -> Architecture:
    if found := ARCHITECTURES.get(name) or _RESIZED.get(name):
        return found
    raise GreenflyError(
        f"There is no architecture {name!r}. Choose from: {', '.join(ARCHITECTURES)}. The last four also take a "
        f"backbone ({', '.join(RESNETS)}) and a width ({', '.join(map(str, _WIDTHS))}), as in atss-resnet18-64."
    )


def build_detector(architecture: str, labels: int, pretrained: bool) -> Detector:
    """A new detector. `pretrained` gives its backbone ImageNet weights, if it has any. They are downloaded once."""
    return architecture_named(architecture).build(labels, pretrained)
