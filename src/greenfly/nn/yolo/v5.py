"""YOLOv5s, and where the paper's add-ons go in it."""

import torch
from torch import Tensor, nn

from greenfly.nn.blocks import upsample
from greenfly.nn.detector import Detector
from greenfly.nn.yolo.bifpn import BiFPN
from greenfly.nn.yolo.blocks import C3, Conv, EachLevel, Focus, PyramidPools, Stages
from greenfly.nn.yolo.cbam import CBAM
from greenfly.nn.yolo.heads import V5Head
from greenfly.nn.yolo.transformer import TransformerEncoder

WIDTHS = (128, 256, 512)
_BIFPN_WIDTH = 128


def yolov5s(labels: int, *, cbam: bool = False, bifpn: bool = False, transformer: bool = False) -> Detector:
    neck = nn.Sequential(BiFPN(WIDTHS, _BIFPN_WIDTH) if bifpn else PANet())
    widths = (_BIFPN_WIDTH,) * 3 if bifpn else WIDTHS
    if transformer:
        neck.append(EachLevel(TransformerEncoder(width) for width in widths))
    return Detector(_backbone(cbam), neck, V5Head(widths, labels, sees_whole_tile=cbam or transformer))


def _backbone(cbam: bool) -> Stages:
    stages = {
        64: [Focus(32), Conv(32, 64, 3, 2), C3(64, 64, 1, residual=True)],
        128: [Conv(64, 128, 3, 2), C3(128, 128, 3, residual=True)],
        256: [Conv(128, 256, 3, 2), C3(256, 256, 3, residual=True)],
        512: [Conv(256, 512, 3, 2), Conv(512, 256), PyramidPools(), Conv(1024, 512), C3(512, 512)],
    }
    return Stages(nn.Sequential(*layers, *([CBAM(width)] if cbam else [])) for width, layers in stages.items())


class PANet(nn.Module):
    """Down from the coarsest map and up again, joining maps by concatenation."""

    def __init__(self) -> None:
        super().__init__()
        self.narrow5, self.mix4 = Conv(512, 256), C3(512, 256)
        self.narrow4, self.out3 = Conv(256, 128), C3(256, 128)
        self.down3, self.out4 = Conv(128, 128, 3, 2), C3(256, 256)
        self.down4, self.out5 = Conv(256, 256, 3, 2), C3(512, 512)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        p3, p4, p5 = features
        p5 = self.narrow5(p5)
        p4 = self.narrow4(self.mix4(torch.cat([upsample(p5), p4], 1)))
        p3 = self.out3(torch.cat([upsample(p4), p3], 1))
        p4 = self.out4(torch.cat([self.down3(p3), p4], 1))
        return [p3, p4, self.out5(torch.cat([self.down4(p4), p5], 1))]
