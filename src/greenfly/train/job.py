"""What a training run is asked to do."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from greenfly.core.card import Credit
from greenfly.core.model_file import Model
from greenfly.core.sample import Dataset
from greenfly.data.crops import Source
from greenfly.train.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Job:
    out: Path
    labels: tuple[str, ...]
    sources: Sequence[Source]
    validation: dict[str, Dataset]
    """Photos that are not learned from, by the name that the card gives them."""
    minutes: float
    steps: int | None = None
    """If given, this many steps take the place of the minutes."""
    architecture: str = "greenfly"
    start: Model | None = None
    """Else the architecture's own start: ImageNet weights in the backbone, or random ones."""
    scale: float = 1.0
    any_camera: bool = False
    """Whether the model sees through enlargement and dim light, and follows hints. One for a single rig is run on
    photos as it learned them."""
    recipe: Recipe = field(default_factory=Recipe)
    seed: int = 0
    overwrite: bool = False
    """Whether another run's model or checkpoint may be replaced."""
    credits: tuple[Credit, ...] = ()
    known_failures: tuple[str, ...] = ()

    @property
    def learned_from(self) -> frozenset[str]:
        """The digests of the photos that the new model will have learned from, here or through its start."""
        own = frozenset(sample.digest for source in self.sources for sample in source.samples)
        return own | self.start.learned_from if self.start else own

    @property
    def fingerprint(self) -> str:
        """Equal for jobs that are one run, of which either may go on from the other's checkpoint."""
        settings = (self.labels, self.minutes, self.steps, self.architecture, self.scale, self.recipe, self.seed)
        digest = hashlib.sha256(repr((settings, self.start and self.start.id)).encode())
        for samples in [source.samples for source in self.sources] + [
            part.samples for part in self.validation.values()
        ]:
            for sample in samples:
                digest.update(repr((sample.digest, sample.boxes.labels.tolist())).encode())
                digest.update(sample.boxes.corners.tobytes())
            digest.update(b"|")
        return digest.hexdigest()[:16]
