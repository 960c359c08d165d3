"""The four detectors, at the paper's size or smaller."""

from greenfly.nn.backbones import ResNet
from greenfly.nn.dense.atss import ATSSHead
from greenfly.nn.dense.fpn import FPN
from greenfly.nn.dense.gflv2 import GFLV2Head
from greenfly.nn.dense.head import DenseHead
from greenfly.nn.dense.paa import PAAHead
from greenfly.nn.dense.vfnet import VFNetHead
from greenfly.nn.detector import Detector

HEADS: dict[str, type[DenseHead]] = {"atss": ATSSHead, "gflv2": GFLV2Head, "paa": PAAHead, "vfnet": VFNetHead}
WIDTHS = (64, 128, 256)


def dense_detector(name: str, backbone: str, width: int, labels: int, pretrained: bool) -> Detector:
    network = ResNet(backbone, pretrained)
    return Detector(network, FPN(network.channels, width, name == "vfnet"), HEADS[name](width, labels))
