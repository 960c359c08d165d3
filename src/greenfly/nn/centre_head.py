"""Our head: heat maps of insect centres, with a box and a label at each cell.

Being an insect and being which insect are scored apart, so an insect that is hard to name is still counted.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, cross_entropy, pixel_shuffle

from greenfly.core.model import RunPlan
from greenfly.nn.detector import Head, Targets
from greenfly.nn.losses import centre_focal_loss, giou_loss, missed_focal_loss

_PRIOR = 0.01
# Focal loss leaves scores huddled in the middle. Spread out by this much, they are near the chance of being right.
_GAIN, _OFFSET = 2.0, 0.6
_CROWD = 4
_HINT_ALLOWANCE = 2.2  # A speck must score just enough to be looked at again on a finer level.

_WINDOW = 4  # Cells each way; the widest bell has faded by then.
_SPREAD = 0.15  # A bell's deviation, against the box's side.
_MIN_SPREAD = 0.5  # In cells.
_DESCRIBES_FROM = 0.2
_TOLERANCE = 1.45  # A box this far outside a grid's lengths is neither asked for nor punished.


class CentreHead(Head):
    """A stride-2 grid for specks, and a stride-8 grid for insects large enough to show their shape."""

    plan = RunPlan(
        strides=(2, 8),
        tile=1024,
        margin=32,
        align=16,
        scale=1.0,
        levels=6,
        min_length=24,
        max_length=76,
        merge="vote",
        max_overlap=0.45,
    )

    def __init__(self, channels: Sequence[int], labels: int) -> None:
        super().__init__()
        self.fine = CentreGrid(channels[0], labels, stride=2, split=2, lengths=(3, 20))
        self.coarse = CentreGrid(channels[1], labels, stride=8, split=1, lengths=(17, 64))

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        return [*self.fine(features[0]), *self.coarse(features[1])]

    def loss(self, raw: list[Tensor], targets: Targets) -> dict[str, Tensor]:
        # Each grid is averaged by itself, or crowds of specks would drown the larger insects.
        sums = self.fine.summed_loss(raw[0], raw[1], targets), self.coarse.summed_loss(raw[2], raw[3], targets)
        centre, box, label = torch.stack([terms / boxes.clamp(min=len(raw[0]) / 2) for terms, boxes in sums]).mean(0)
        return {"centre": centre, "box": 1.5 * box, "label": 0.5 * label}

    def relabel(self, origins: Sequence[int | None]) -> None:
        self.fine.relabel(origins)
        self.coarse.relabel(origins)

    def decode(self, raw: list[Tensor]) -> list[Tensor]:
        return [raw[0].sigmoid(), raw[1], raw[2].sigmoid(), raw[3]]


class CentreGrid(nn.Module):
    """Predicts `split` x `split` cells for each feature, for boxes whose long side is within `lengths`."""

    def __init__(self, channels: int, labels: int, stride: int, split: int, lengths: tuple[float, float]) -> None:
        super().__init__()
        self.stride, self.split, self.lengths = stride, split, lengths
        self.score = nn.Conv2d(channels, split**2, 1)
        self.details = nn.Conv2d(channels, split**2 * (4 + labels), 1)
        with torch.no_grad():
            self.score.weight.mul_(0.1)
            self.details.weight.mul_(0.1)
            self.score.get_parameter("bias").fill_(math.log(_PRIOR / (1 - _PRIOR)))
            start = torch.tensor([-1.0, -1.0, 1.0, 1.0] + [0.0] * labels)
            self.details.get_parameter("bias").copy_(start.repeat(split**2))

    def forward(self, features: Tensor) -> list[Tensor]:
        # Constants go into the weights: applied afterwards, they would be rounded to 8 bits with the outputs.
        logits = conv2d(features, self.score.weight * _GAIN, self.score.get_parameter("bias") * _GAIN + _OFFSET)
        weight, bias = self.details.weight, self.details.get_parameter("bias")
        # Boxes are learned in units of two cells, and start as a square of that half-side.
        labels = self.details.out_channels // self.split**2 - 4
        unit = bias.new_tensor(([2.0 * self.stride] * 4 + [1.0] * labels) * self.split**2)
        details = conv2d(features, weight * unit.view(-1, 1, 1, 1), bias * unit)
        return [pixel_shuffle(logits, self.split) if self.split > 1 else logits, details.permute(0, 2, 3, 1)]

    @torch.no_grad()
    def relabel(self, origins: Sequence[int | None]) -> None:
        old, cells = self.details, self.split**2
        self.details = nn.Conv2d(old.in_channels, cells * (4 + len(origins)), 1)
        for name, before in old.named_parameters():
            after = self.details.get_parameter(name).zero_().view(cells, 4 + len(origins), -1)
            rows = before.reshape(cells, -1, after.shape[2])
            after[:, :4] = rows[:, :4]
            for label, origin in enumerate(origins):
                after[:, 4 + label] = rows[:, 4:].mean(1) if origin is None else rows[:, 4 + origin]

    def summed_loss(self, logits: Tensor, packed: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
        """The centre, box and label losses, and the number of boxes that each was summed over."""
        logits = (logits[:, 0] - _OFFSET) / _GAIN
        batch, rows, columns, _ = packed.shape
        details = packed.reshape(batch, rows, columns, self.split, -1).transpose(2, 3).reshape(logits.numel(), -1)
        given = assign_centres(targets, logits.shape, self.stride, self.lengths)

        guess = details[:, 4:].detach().T.contiguous().softmax(0).view(-1, batch, logits[0].numel())
        trust = (guess * targets.trust.T[:, :, None]).sum(0).flatten().masked_fill(given.is_centre, 1)
        # A crowd's many aphids would drown the lone one, so a picture weighs less for each box that it holds.
        centres = given.is_centre.view(batch, -1).sum(1)
        say = (_CROWD / centres.clamp(min=_CROWD)).sqrt()
        trust = (trust.view(batch, -1) * say[:, None]).flatten()
        centre = (trust * centre_focal_loss(logits.flatten(), given.is_centre, given.nearness)).sum()
        centre = centre + missed_focal_loss(logits.flatten()[given.faint] + _HINT_ALLOWANCE).sum()

        described, true = details[given.cell], targets.corners[given.box]
        found = described[:, :4] + given.position.repeat(1, 2)
        sides = (true[:, 2:] - true[:, :2]).clamp(min=2).repeat(1, 2)
        box = giou_loss(found, true) + ((found - true).abs() / sides).mean(1)
        label = cross_entropy(described[:, 4:], targets.labels[given.box], reduction="none")
        weight = given.weight * say[targets.picture[given.box]]
        return torch.stack([centre, box @ weight, label @ weight]), (centres * say).sum()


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
