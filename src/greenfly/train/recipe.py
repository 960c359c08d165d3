"""The settings of a training run."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """Schedules run on the share of the time budget that is used, since steps differ between machines."""

    rate: float = 3e-3
    backbone_pace: float = 0.5
    """The backbone's share of the rate: it already knows much."""
    weight_decay: float = 0.05
    warm_up: float = 0.02
    batch: int = 32
    crop: int = 96
    late_batch: int = 16
    late_crop: int = 160
    """Larger crops at the end, where fewer cells lie near an edge, as when counting."""
    late_from: float = 0.85
    memory: float = 1.5e9
    """Bytes of decoded photos held at once."""

    def rate_at(self, progress: float) -> float:
        return self.rate * min(0.05 + progress / self.warm_up, 1) * (0.505 + 0.495 * math.cos(math.pi * progress))

    def batch_at(self, progress: float) -> tuple[int, int]:
        """The number of crops, and their side."""
        return (self.late_batch, self.late_crop) if progress >= self.late_from else (self.batch, self.crop)
