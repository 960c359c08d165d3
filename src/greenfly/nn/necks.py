"""Necks: they mix a backbone's feature maps."""

from collections.abc import Sequence

from torch import Tensor, nn

from greenfly.nn.blocks import ConvNormAct, upsample


class TopDown(nn.Module):
    """Add each coarser map to the next finer one, then mix. Gives one map for each input but the coarsest."""

    def __init__(self, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        super().__init__()
        above = [*outputs[1:], inputs[-1]]
        self.project = nn.ModuleList(ConvNormAct(wide, own) for wide, own in zip(above, inputs[:-1], strict=True))
        self.mix = nn.ModuleList(ConvNormAct(own, out, 3) for own, out in zip(inputs[:-1], outputs, strict=True))

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        mixed = [features[-1]]
        for level in reversed(range(len(self.mix))):
            mixed.insert(0, self.mix[level](features[level] + upsample(self.project[level](mixed[0]))))
        return mixed[:-1]
