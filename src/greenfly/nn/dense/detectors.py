"""The four detectors, at the paper's size or smaller: a ResNet, an FPN and a head."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn.functional import interpolate

from greenfly.nn.backbones import ResNet
from greenfly.nn.dense.base import DenseHead
from greenfly.nn.dense.heads import ATSSHead, GFLV2Head, PAAHead, VFNetHead
from greenfly.nn.detector import Detector

HEADS: dict[str, type[DenseHead]] = {"atss": ATSSHead, "gflv2": GFLV2Head, "paa": PAAHead, "vfnet": VFNetHead}
WIDTHS = (64, 128, 256)


def dense_detector(name: str, backbone: str, width: int, labels: int, pretrained: bool) -> Detector:
    network = ResNet(backbone, pretrained)
    return Detector(network, FPN(network.channels, width, name == "vfnet"), HEADS[name](width, labels))


class FPN(nn.Module):
    """The feature pyramid network: three maps in and five out. The last two come from strided convolutions."""

    def __init__(self, inputs: Sequence[int], width: int, relu_before_last: bool) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(nn.Conv2d(own, width, 1) for own in inputs)
        self.smooth = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in inputs)
        self.p6, self.p7 = (nn.Conv2d(width, width, 3, 2, 1) for _ in range(2))
        self.relu_before_last = relu_before_last
        for name, weight in self.named_parameters():
            nn.init.zeros_(weight) if name.endswith("bias") else nn.init.xavier_uniform_(weight)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        mixed = [lateral(level) for lateral, level in zip(self.lateral, features, strict=True)]
        for level in (1, 0):
            mixed[level] = mixed[level] + interpolate(mixed[level + 1], mixed[level].shape[2:])
        outputs = [smooth(level) for smooth, level in zip(self.smooth, mixed, strict=True)]
        p6 = self.p6(outputs[-1])
        return [*outputs, p6, self.p7(p6.relu() if self.relu_before_last else p6)]
