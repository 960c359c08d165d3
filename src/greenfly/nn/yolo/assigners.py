"""Which anchors of which cells answer for which true box."""

from typing import NamedTuple

import torch
from torch import Tensor

from greenfly.nn.yolo.anchors import shape_iou


class Matches(NamedTuple):
    """(P,) each, on one level."""

    box: Tensor
    anchor: Tensor
    row: Tensor
    column: Tensor


def best_shaped(sizes: Tensor, anchors: Tensor, also_above: float = 1.0) -> Tensor:
    """(boxes, anchors): each box's one best anchor, and any other whose shape has an IoU over `also_above`."""
    overlap = shape_iou(sizes, anchors)
    return (overlap > also_above).scatter_(1, overlap.argmax(1, keepdim=True), True)


def match_cells(centres: Tensor, suits: Tensor, rows: int, columns: int, neighbours: bool) -> Matches:
    """Each suitable anchor in the cell of the box's centre, which is given in cells.

    With `neighbours`, also in the nearer cell beside it and the nearer cell above or below.
    """
    own = centres.floor().long()
    cells = own[:, None]
    if neighbours:
        towards = torch.where(centres - own < 0.5, -1, 1)
        cells = cells + towards[:, None] * own.new_tensor([[0, 0], [1, 0], [0, 1]])
    inside = ((cells >= 0) & (cells < own.new_tensor([columns, rows]))).all(2)
    box, place, anchor = ((inside & inside[:, :1])[:, :, None] & suits[:, None]).nonzero(as_tuple=True)
    return Matches(box, anchor, cells[box, place, 1], cells[box, place, 0])
