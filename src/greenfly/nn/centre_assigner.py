"""Which cells of a heat map answer for which true box."""

from typing import NamedTuple

import torch
from torch import Tensor

from greenfly.nn.detector import Targets

_WINDOW = 4  # Cells each way; the widest bell has faded by then.
_SPREAD = 0.15  # A bell's deviation, against the box's side.
_MIN_SPREAD = 0.5  # In cells.
_DESCRIBES_FROM = 0.2
_TOLERANCE = 1.45  # A box this far outside a grid's lengths is neither asked for nor punished.


class Assignment(NamedTuple):
    """Cells are numbered through batch, row and column."""

    nearness: Tensor
    """(cells,) the height of the highest bell."""
    is_centre: Tensor
    """(cells,)"""
    faint: Tensor
    """(F,) the centres of specks that are too small to be asked for."""
    cell: Tensor
    """(P,) the cells that describe a box."""
    box: Tensor
    """(P,) which box."""
    weight: Tensor
    """(P,) adding up to 1 for each box."""
    position: Tensor
    """(P, 2) the middle of each such cell, in pixels."""


def assign_centres(targets: Targets, shape: torch.Size, stride: int, lengths: tuple[float, float]) -> Assignment:
    """Put a bell on each box whose long side suits this (batch, rows, columns) grid."""
    _, rows, columns = shape
    corners, device = targets.corners, targets.corners.device
    sizes = corners[:, 2:] - corners[:, :2]
    length = sizes.amax(1, keepdim=True)
    known = targets.labels[:, None] >= 0
    wanted = (length >= lengths[0]) & (length <= lengths[1]) & ~targets.faint[:, None] & known
    tolerated = (length >= lengths[0] / _TOLERANCE) & (length <= lengths[1] * _TOLERANCE)

    centres = (corners[:, None, :2] + corners[:, None, 2:]) / (2 * stride)
    steps = torch.arange(-_WINDOW, _WINDOW + 1, device=device)
    window = torch.cartesian_prod(steps, steps)
    places = centres.floor().long() + window
    spread = (sizes[:, None] * _SPREAD / stride).clamp(min=_MIN_SPREAD) * torch.where(known, 1, 2)[..., None]
    bell = torch.exp(-0.5 * ((places + 0.5 - centres) / spread).square().sum(2))
    middle = (window == 0).all(1)
    bell[:, middle] = 1
    x, y = places.unbind(2)
    inside = (x >= 0) & (x < columns) & (y >= 0) & (y < rows) & tolerated
    cell = torch.where(inside, (targets.picture[:, None] * rows + y) * columns + x, 0)

    nearness = torch.zeros(shape.numel(), device=device)
    nearness.scatter_reduce_(0, cell[inside], bell[inside], "amax")
    is_centre = torch.zeros(shape.numel(), dtype=torch.bool, device=device)
    is_centre[cell[inside & wanted & middle]] = True

    describes = inside & known & (bell >= _DESCRIBES_FROM) & (bell >= nearness[cell])
    share = bell * describes
    weight = share / share.sum(1, keepdim=True).clamp(min=1)
    box = describes.nonzero()[:, 0]
    faint, position = cell[inside & middle & known & targets.faint[:, None]], (places[describes] + 0.5) * stride
    return Assignment(nearness, is_centre, faint, cell[describes], box, weight[describes], position)
