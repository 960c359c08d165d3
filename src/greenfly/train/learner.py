"""A detector with all that changes as it learns: its optimiser and the running average of its weights."""

import copy
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from greenfly.nn.detector import Detector, Targets
from greenfly.train.recipe import Recipe

_LONGEST_GRADIENT = 5.0


class DivergedError(ArithmeticError):
    """The loss or its gradient is no longer a finite number."""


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
        self.optimiser = _optimiser(groups, recipe)
        # A small network spends more on converting to 16 bits than they save.
        self._in_16_bits = not detector.is_small and _has_bfloat16(self.device)
        self._current, self._averaged = (
            [value for value in network.state_dict().values() if value.is_floating_point()]
            for network in (self.detector, self.average)
        )

    def study(self, pixels: Tensor, targets: Targets) -> Lesson:
        """Several threads may study at once."""
        with torch.autocast(self.device.type, torch.bfloat16, self._in_16_bits):
            raw = self.detector.raw(pixels)
        loss = torch.stack(list(self.detector.head.loss([part.float() for part in raw], targets).values())).sum()
        if not loss.isfinite():
            raise DivergedError
        return Lesson(loss.item(), torch.autograd.grad(loss, self._weights))

    @torch.no_grad()
    def update(self, lessons: Sequence[Lesson], progress: float) -> None:
        for weight, *parts in zip(self._weights, *(lesson.gradients for lesson in lessons), strict=True):
            # The fused optimiser takes each gradient to be laid out in memory like its weight.
            weight.grad = torch.div(sum(parts[1:], parts[0]), len(parts), out=torch.empty_like(weight))
        for group in self.optimiser.param_groups:
            group["lr"] = group["pace"] * self.recipe.rate_at(progress, self.steps)
        limit = _LONGEST_GRADIENT if self.recipe.optimiser == "adamw" else math.inf  # The papers do not clip.
        if not torch.nn.utils.clip_grad_norm_(self._weights, limit, foreach=True).isfinite():
            raise DivergedError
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


def _optimiser(groups: list[dict[str, Any]], recipe: Recipe) -> torch.optim.Optimizer:
    if recipe.optimiser == "adamw":
        return torch.optim.AdamW(groups, betas=(recipe.momentum, 0.99), fused=True)
    return torch.optim.SGD(groups, momentum=recipe.momentum, nesterov=recipe.optimiser == "nesterov", fused=True)


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
