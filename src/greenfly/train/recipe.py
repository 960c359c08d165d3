"""The settings of a training run."""

import math
from dataclasses import dataclass, fields
from typing import Literal


@dataclass(frozen=True)
class Recipe:
    """Schedules run on the share of the budget that is used, since steps differ between machines."""

    optimiser: Literal["adamw", "sgd", "nesterov"] = "adamw"
    rate: float = 3e-3
    momentum: float = 0.9
    backbone_pace: float = 0.5
    """The backbone's share of the rate: it already knows much."""
    weight_decay: float = 0.05
    warm_up: float = 0.02
    warm_up_steps: int = 0
    """If given, these take the place of the share `warm_up`."""
    final_share: float = 0.01
    """What is left of the rate at the end."""
    drop_at: float | None = None
    """Where the rate falls to its final share at once. Without it, the rate follows a cosine."""
    epochs: int | None = None
    """The length of a run that is given neither minutes nor steps."""
    batch: int = 32
    crop: int = 96
    late_batch: int = 16
    late_crop: int = 160
    """Larger crops at the end, where fewer cells lie near an edge, as when counting."""
    late_from: float = 0.85
    plain: bool = False
    """Whether crops are windows of the photos as they are, at most mirrored."""
    mosaic: bool = False
    gridmask: bool = False
    pauses: int = 25
    """At most this often, evenly spread, the model is scored on a few validation photos."""
    hunting: float = 0.1
    """The share of time spent, at those pauses, on looking for false alarms to learn from."""
    memory: float = 1.5e9
    """Bytes of decoded photos held at once."""

    def __repr__(self) -> str:
        """Only what differs from the defaults, so that a new setting leaves the fingerprints of runs as they were."""
        changed = (field.name for field in fields(self) if getattr(self, field.name) != field.default)
        return f"Recipe({', '.join(f'{name}={getattr(self, name)!r}' for name in changed)})"

    def rate_at(self, progress: float, step: int) -> float:
        warmth = (step + 1) / self.warm_up_steps if self.warm_up_steps else 0.05 + progress / self.warm_up
        left = (1 + math.cos(math.pi * progress)) / 2 if self.drop_at is None else progress < self.drop_at
        return self.rate * min(warmth, 1) * (self.final_share + (1 - self.final_share) * left)

    def batch_at(self, progress: float) -> tuple[int, int]:
        """The number of crops, and their side."""
        return (self.late_batch, self.late_crop) if progress >= self.late_from else (self.batch, self.crop)
