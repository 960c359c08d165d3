"""Loss functions, one value for each element."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid


def paired_iou(found: Tensor, true: Tensor) -> Tensor:
    """For corners (N, 4). A found box turned inside out has no area."""
    shared, union = _shared_and_union(found, true)
    return shared / (union + 1e-6)


def giou_loss(found: Tensor, true: Tensor) -> Tensor:
    """1 - generalised IoU."""
    shared, union = _shared_and_union(found, true)
    hull = _hull_sides(found, true).prod(1)
    return 1 - shared / (union + 1e-6) + (hull - union) / (hull + 1e-6)


def ciou_loss(found: Tensor, true: Tensor) -> Tensor:
    """1 - complete IoU, which also minds the distance between centres and the difference in shape."""
    overlap = paired_iou(found, true)
    apart = ((found - true)[:, :2] + (found - true)[:, 2:]) / 2
    distance = apart.square().sum(1) / (_hull_sides(found, true).square().sum(1) + 1e-6)
    slopes = [torch.atan((box[:, 2] - box[:, 0]) / (box[:, 3] - box[:, 1] + 1e-6)) for box in (found, true)]
    shape = (2 / torch.pi * (slopes[0] - slopes[1])).square()
    return 1 - overlap + distance + shape * (shape / (1 - overlap + shape + 1e-6)).detach()


def centre_focal_loss(logits: Tensor, is_centre: Tensor, nearness: Tensor) -> Tensor:
    """Focal loss on a heat map, which forgives a false score as its `nearness` to a centre goes to 1."""
    false = -((1 - nearness) ** 4) * logits.sigmoid() ** 2 * logsigmoid(-logits)
    return torch.where(is_centre, missed_focal_loss(logits), false)


def missed_focal_loss(logits: Tensor) -> Tensor:
    """Focal loss where there is an object."""
    return -((1 - logits.sigmoid()) ** 2) * logsigmoid(logits)


def quality_focal_loss(scores: Tensor, wanted: Tensor) -> Tensor:
    """Cross entropy towards a soft target, weighted by the squared distance from it."""
    kept = scores.clamp(1e-9, 1 - 1e-6)
    return -(wanted * kept.log() + (1 - wanted) * (-kept).log1p()) * (scores - wanted).square()


def distribution_focal_loss(logits: Tensor, wanted: Tensor) -> Tensor:
    """Cross entropy towards the two bins around a value, each by its nearness. `logits` has one more axis, the bins."""
    nearness = (1 - (torch.arange(logits.shape[-1], device=logits.device) - wanted[..., None]).abs()).clamp(min=0)
    return -(nearness * logits.log_softmax(-1)).sum(-1)


def varifocal_loss(logits: Tensor, wanted: Tensor) -> Tensor:
    """Cross entropy towards an IoU. A positive weighs that IoU, and a negative 0.75 times its squared score."""
    weights = torch.where(wanted > 0, wanted, 0.75 * logits.sigmoid().square())
    return weights * binary_cross_entropy_with_logits(logits, wanted, reduction="none")


def _shared_and_union(found: Tensor, true: Tensor) -> tuple[Tensor, Tensor]:
    shared = (torch.minimum(found[:, 2:], true[:, 2:]) - torch.maximum(found[:, :2], true[:, :2])).clamp(min=0).prod(1)
    return shared, (found[:, 2:] - found[:, :2]).clamp(min=0).prod(1) + (true[:, 2:] - true[:, :2]).prod(1) - shared


def _hull_sides(found: Tensor, true: Tensor) -> Tensor:
    return torch.maximum(found[:, 2:], true[:, 2:]) - torch.minimum(found[:, :2], true[:, :2])
