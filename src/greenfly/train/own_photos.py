"""A job for a user's own labelled photos, with nothing to tune."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from greenfly.core.boxes import Boxes
from greenfly.core.card import Credit
from greenfly.core.model_file import Model
from greenfly.core.ranges import ALL
from greenfly.core.sample import Dataset, Sample
from greenfly.data.crops import Source
from greenfly.errors import GreenflyError
from greenfly.train.hold_out import hold_out
from greenfly.train.job import Job
from greenfly.train.presets import quick_recipe

VALIDATION = "validation"

_ENLARGE_BELOW = 10
_LENGTH_TO_KEEP = 20


def job_for(
    dataset: Dataset,
    out: Path,
    minutes: float,
    *,
    start: Model | None,
    architecture: str = "greenfly",
    group: str | None = None,
    seed: int = 0,
) -> Job:
    check_trainable(dataset)
    learned, held_out = hold_out(dataset, start.learned_from if start else frozenset(), group, seed)
    job = job_on(dataset, learned, held_out, out)
    recipe = quick_recipe(architecture, minutes)
    return replace(job, minutes=minutes, start=start, architecture=architecture, recipe=recipe, seed=seed)


def job_on(dataset: Dataset, learned: Sequence[Sample], held_out: Sequence[Sample], out: Path) -> Job:
    """All that follows from the photos. The job has no minutes yet."""
    boxes = Boxes.join(sample.boxes for sample in learned)
    labels = tuple(sorted(set(boxes.labels.tolist())))
    unchecked = [label for label in labels if not any(label in sample.boxes.labels for sample in held_out)]
    return Job(
        out=out,
        labels=labels,
        sources=[Source(learned)],
        validation={VALIDATION: replace(dataset, labels=labels, samples=tuple(held_out))},
        minutes=0,
        scale=scale_for(boxes),
        credits=(Credit(dataset.root.resolve().name, len(learned), "given to `greenfly train`", "not recorded"),),
        known_failures=(
            "It was checked only on photos like those that it learned from.",
            *(f"No validation photo held any `{label}`, so that label is unchecked." for label in unchecked),
        ),
    )


def scale_for(boxes: Boxes) -> float:
    """Enlarge specks, and halve photos for as long as nearly all insects stay plain to see, which is quicker."""
    by_label = [np.quantile(boxes.lengths[boxes.labels == label], [0.05, 0.5]) for label in np.unique(boxes.labels)]
    short, median = np.min(by_label, axis=0)
    if median < _ENLARGE_BELOW:
        return 2.0
    return float(0.5 ** max(math.floor(math.log2(max(short, 1) / _LENGTH_TO_KEEP)), 0))


def check_trainable(dataset: Dataset) -> None:
    if not any(len(sample.boxes) for sample in dataset.samples):
        raise GreenflyError(f"{dataset.root}: its labels mark no objects at all. Label some insects first.")
    if len(dataset.samples) < 2:
        raise GreenflyError(
            f"{dataset.root}: it has a single labelled photo. Training needs one to learn from and one to check "
            "the model on; about fifty work well."
        )
    if ALL in dataset.labels:
        raise GreenflyError(f"{dataset.root}: the label `{ALL}` is kept for the total of all labels. Rename it.")
