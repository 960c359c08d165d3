"""Loss functions, one value for each element."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid


def giou_loss(found: Tensor, true: Tensor) -> Tensor:
    """1 - generalised IoU, for corners (N, 4). A found box turned inside out has no area."""
    shared = (torch.minimum(found[:, 2:], true[:, 2:]) - torch.maximum(found[:, :2], true[:, :2])).clamp(min=0).prod(1)
    hull = (torch.maximum(found[:, 2:], true[:, 2:]) - torch.minimum(found[:, :2], true[:, :2])).prod(1)
    union = (found[:, 2:] - found[:, :2]).clamp(min=0).prod(1) + (true[:, 2:] - true[:, :2]).prod(1) - shared
    return 1 - shared / (union + 1e-6) + (hull - union) / (hull + 1e-6)


def centre_focal_loss(logits: Tensor, is_centre: Tensor, nearness: Tensor) -> Tensor:
    """Focal loss on a heat map, which forgives a false score as its `nearness` to a centre goes to 1."""
    score = logits.sigmoid()
    missed = -((1 - score) ** 2) * logsigmoid(logits)
    false = -((1 - nearness) ** 4) * score**2 * logsigmoid(-logits)
    return torch.where(is_centre, missed, false)
