"""The anchors of a pyramid: one square of eight strides for each cell, centred on the cell's first corner."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from greenfly.nn.dense.fpn import STRIDES

ANCHOR_STRIDES = 8


class Grid(NamedTuple):
    """All N cells, level by level and row by row."""

    centres: Tensor
    """(N, 2)"""
    strides: Tensor
    """(N, 1)"""
    per_level: list[int]

    @classmethod
    def of(cls, shapes: Sequence[Sequence[int]], device: torch.device | None = None) -> "Grid":
        """From each level's rows and columns."""
        cells = [torch.cartesian_prod(*(torch.arange(count, device=device) for count in shape)) for shape in shapes]
        strides = torch.cat([torch.full_like(own[:, :1], stride) for own, stride in zip(cells, STRIDES, strict=False)])
        return cls((torch.cat(cells).flip(1) * strides).float(), strides.float(), list(map(len, cells)))

    @property
    def anchors(self) -> Tensor:
        reach = self.strides * ANCHOR_STRIDES / 2
        return torch.cat([self.centres - reach, self.centres + reach], 1)

    def lowest_per_level(self, costs: Tensor, count: int) -> Tensor:
        """For each row of (K, N) costs, the indices of the `count` lowest on each level."""
        chosen, first = [], 0
        for cells in self.per_level:
            chosen.append(costs[:, first : first + cells].topk(min(count, cells), largest=False).indices + first)
            first += cells
        return torch.cat(chosen, 1)


def corners_at(distances: Tensor) -> Tensor:
    """From distances to the left, top, right and bottom, to corners relative to the place, and back again."""
    return distances * distances.new_tensor([-1, -1, 1, 1])
