"""A detector with all that changes as it learns: its optimiser and the running average of its weights."""

import copy
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from greenfly.core.errors import GreenflyError
from greenfly.nn.detector import Detector, Targets
from greenfly.train.recipe import Recipe


class Lesson(NamedTuple):
    """What one part of a batch taught."""

    loss: float
    gradients: Sequence[Tensor]


class Learner:
    def __init__(self, detector: Detector, recipe: Recipe) -> None:
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.detector = detector.to(self.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.average = copy.deepcopy(self.detector).eval().requires_grad_(False)
        self.recipe, self.steps = recipe, 0
        learning = {name: weight for name, weight in detector.named_parameters() if weight.requires_grad}
        self._weights = list(learning.values())
        groups = [
            {
                "params": [w for name, w in learning.items() if (w.ndim > 1, name.startswith("backbone")) == kind],
                "weight_decay": recipe.weight_decay if kind[0] else 0.0,
                "pace": recipe.backbone_pace if kind[1] else 1.0,
            }
            for kind in itertools.product((True, False), repeat=2)
        ]
        self.optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
        self._current, self._averaged = (
            [value for value in network.state_dict().values() if value.is_floating_point()]
            for network in (self.detector, self.average)
        )

    def study(self, pixels: Tensor, targets: Targets) -> Lesson:
        """Several threads may study at once."""
        raw = self.detector.raw(pixels)
        loss = torch.stack(list(self.detector.head.loss(raw, targets).values())).sum()
        if not loss.isfinite():
            raise GreenflyError("The loss is no longer a finite number, so training has stopped.")
        return Lesson(loss.item(), torch.autograd.grad(loss, self._weights))

    @torch.no_grad()
    def update(self, lessons: Sequence[Lesson], progress: float) -> None:
        for weight, *parts in zip(self._weights, *(lesson.gradients for lesson in lessons), strict=True):
            # The fused optimiser takes each gradient to be laid out in memory like its weight.
            weight.grad = torch.div(sum(parts[1:], parts[0]), len(parts), out=torch.empty_like(weight))
        for group in self.optimiser.param_groups:
            group["lr"] = group["pace"] * self.recipe.rate_at(progress)
        torch.nn.utils.clip_grad_norm_(self._weights, 5.0, foreach=True)
        self.optimiser.step()
        self.steps += 1
        # The average reaches back over a thirtieth of the steps so far.
        torch._foreach_lerp_(self._averaged, self._current, min(30 / self.steps, 1.0))

    def restore_optimiser(self, state: dict[int, dict[str, Tensor]]) -> None:
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})
        for weight, moments in self.optimiser.state.items():
            for name, moment in moments.items():
                if moment.shape == weight.shape:
                    moments[name] = torch.empty_like(weight).copy_(moment)  # the weight's layout, as above
