"""The detectors that `greenfly train --arch` can build."""

from collections.abc import Callable

from greenfly.core.errors import GreenflyError
from greenfly.nn.backbones import MobileNet
from greenfly.nn.centre_head import CentreHead
from greenfly.nn.detector import Detector
from greenfly.nn.necks import TopDown


def _greenfly(labels: int, pretrained: bool) -> Detector:
    widths = (32, 64)
    return Detector(MobileNet(pretrained), TopDown(MobileNet.channels, widths), CentreHead(widths, labels))


ARCHITECTURES: dict[str, Callable[[int, bool], Detector]] = {"greenfly": _greenfly}


def build_detector(architecture: str, labels: int, pretrained: bool) -> Detector:
    """A new detector. `pretrained` gives its backbone ImageNet weights, which are downloaded once."""
    if architecture not in ARCHITECTURES:
        raise GreenflyError(f"There is no architecture {architecture!r}. Choose from: {', '.join(ARCHITECTURES)}.")
    return ARCHITECTURES[architecture](labels, pretrained)
