"""A detector is backbone x neck x head, and its head owns assignment, loss and decoding."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor, nn

from greenfly.core.model import RunPlan


class Targets(NamedTuple):
    """All true boxes of a batch, in one list."""

    picture: Tensor
    """(K,) which picture of the batch each box is in."""
    corners: Tensor
    """(K, 4)"""
    labels: Tensor
    """(K,) indices; -1 for a box that is ignored, which only our own head knows."""
    faint: Tensor
    """(K,) boxes too small to be asked for, though finding them is no fault."""
    trust: Tensor
    """(batch, labels) how surely an unmarked place in that picture holds nothing with that label."""

    def trust_in(self, logits: Tensor) -> Tensor:
        """How surely each cell holds nothing of what its label logits, (batch, ..., labels), take it for."""
        guess = logits.detach().movedim(-1, 1).softmax(1)
        return (guess.flatten(2) * self.trust[:, :, None]).sum(1).view(logits.shape[:-1])


class Head(nn.Module, ABC):
    plan: RunPlan

    @abstractmethod
    def loss(self, raw: list[Tensor], targets: Targets) -> dict[str, Tensor]:
        """Named, weighted loss terms for what `forward` gave."""

    @abstractmethod
    def relabel(self, origins: Sequence[int | None]) -> None:
        """Take on new labels. Each keeps the weights of the old label with that index, or with None starts afresh."""

    @abstractmethod
    def decode(self, raw: list[Tensor]) -> list[Tensor]:
        """The outputs that every graph gives: scores, then details, for each stride. See `detect.tiles`."""

    def plan_for(self, crop: int) -> RunPlan:
        """How to run the network once it has learned on crops of this side."""
        return self.plan

    def adapt(self, sizes: Tensor) -> None:
        """Prepare to learn from scratch, given the widths and heights of some boxes as the network will see them."""


class Detector(nn.Module):
    def __init__(self, backbone: nn.Module, neck: nn.Module, head: Head) -> None:
        super().__init__()
        self.backbone, self.neck, self.head = backbone, neck, head

    @property
    def size(self) -> int:
        """The number of parameters."""
        return sum(weight.numel() for weight in self.parameters())

    @property
    def is_small(self) -> bool:
        return self.size < 1_000_000

    def raw(self, pixels: Tensor) -> list[Tensor]:
        """The head's own outputs for uint8 RGB pictures, (batch, height, width, 3)."""
        outputs: list[Tensor] = self.head(self.neck(self.backbone(pixels.permute(0, 3, 1, 2).float())))
        return outputs

    def forward(self, pixels: Tensor) -> list[Tensor]:
        return self.head.decode(self.raw(pixels))
