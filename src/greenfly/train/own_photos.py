"""A job for a user's own labelled photos, with nothing to tune."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from greenfly.core.boxes import Boxes
from greenfly.core.card import Credit
from greenfly.core.errors import GreenflyError
from greenfly.core.model_file import Model
from greenfly.core.ranges import ALL
from greenfly.core.sample import Dataset
from greenfly.data.crops import Source
from greenfly.train.hold_out import hold_out
from greenfly.train.job import Job
from greenfly.train.recipe import Recipe

VALIDATION = "validation"

_ENLARGE_BELOW = 10
_LENGTH_TO_KEEP = 20


def job_for(
    dataset: Dataset, out: Path, minutes: float, *, start: Model | None, group: str | None = None, seed: int = 0
) -> Job:
    _check(dataset)
    learned, held_out = hold_out(dataset, start.learned_from if start else frozenset(), group, seed)
    boxes = Boxes.join(sample.boxes for sample in learned)
    labels = tuple(sorted(set(boxes.labels.tolist())))
    unchecked = [label for label in labels if not any(label in sample.boxes.labels for sample in held_out)]
    return Job(
        out=out,
        labels=labels,
        sources=[Source(learned)],
        validation={VALIDATION: replace(dataset, labels=labels, samples=tuple(held_out))},
        minutes=minutes,
        start=start,
        scale=scale_for(boxes),
        recipe=_recipe_for(minutes),
        seed=seed,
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


def _recipe_for(minutes: float) -> Recipe:
    """A run of under ten minutes has too few steps to get far at the usual rate, and takes up to twice that."""
    return Recipe(rate=Recipe.rate * float(np.clip(math.sqrt(10 / minutes), 1, 2)))


def _check(dataset: Dataset) -> None:
    if not any(len(sample.boxes) for sample in dataset.samples):
        raise GreenflyError(f"{dataset.root}: its labels mark no objects at all. Label some insects first.")
    if len(dataset.samples) < 2:
        raise GreenflyError(
            f"{dataset.root}: it has a single labelled photo. Training needs one to learn from and one to check "
            "the model on; about fifty work well."
        )
    if ALL in dataset.labels:
        raise GreenflyError(f"{dataset.root}: the label `{ALL}` is kept for the total of all labels. Rename it.")
