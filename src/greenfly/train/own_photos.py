"""A job for a user's own labelled photos, with nothing to tune."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from greenfly.core.boxes import Boxes
from greenfly.core.card import Credit
from greenfly.core.errors import GreenflyError
from greenfly.core.model_file import Model
from greenfly.core.ranges import ALL
from greenfly.core.sample import Dataset, Sample
from greenfly.data.crops import Source
from greenfly.data.split import split_samples
from greenfly.evaluate.calibrate import FEWEST_PHOTOS
from greenfly.train.job import Job

VALIDATION = "validation"

_VALIDATION_SHARE = 0.2
_MOST_VALIDATION_SHARE = 0.3
_ENOUGH_VALIDATION_PHOTOS = 60
_ENOUGH_VALIDATION_PIXELS = 150e6  # Scoring them comes out of the minutes.
_ENLARGE_BELOW = 10
_LENGTH_TO_KEEP = 20


def job_for(
    dataset: Dataset, out: Path, minutes: float, *, start: Model | None, group: str | None = None, seed: int = 0
) -> Job:
    _check(dataset)
    share = _validation_share(dataset.samples)
    split = partial(split_samples, dataset.samples, [1 - share, share], seed=seed, group=group)
    known = {sample for sample in dataset.samples if start and sample.digest in start.learned_from}
    learned, held_out = split(in_first=known)
    if known and not all(any(len(sample.boxes) for sample in part) for part in (learned, held_out)):
        learned, held_out = split()
    boxes = Boxes.join(sample.boxes for sample in learned)
    if not held_out or not len(boxes):
        raise GreenflyError(
            f"{dataset.root}: all its photos are copies of one scene, or in one group, so none can be held out to "
            "check the model. Label photos of other leaves or boards too."
        )
    labels = tuple(sorted({label for sample in dataset.samples for label in sample.boxes.labels.tolist()}))
    return Job(
        out=out,
        labels=labels,
        sources=[Source(learned, labels)],
        validation={VALIDATION: replace(dataset, labels=labels, samples=tuple(held_out))},
        minutes=minutes,
        start=start,
        scale=scale_for(boxes),
        seed=seed,
        credits=(Credit(dataset.root.resolve().name, len(learned), "given to `greenfly train`", "not recorded"),),
        known_failures=("It was checked only on photos like those that it learned from.",),
    )


def scale_for(boxes: Boxes) -> float:
    """Enlarge specks, and halve photos for as long as nearly all insects stay plain to see, which is quicker."""
    short, median = np.quantile(boxes.lengths, [0.05, 0.5])
    if median < _ENLARGE_BELOW:
        return 2.0
    return float(0.5 ** max(math.floor(math.log2(max(short, 1) / _LENGTH_TO_KEEP)), 0))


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


def _validation_share(samples: Sequence[Sample]) -> float:
    """A fifth; more where that makes a range possible, and less where there are plenty."""
    pixels = sum(sample.width * sample.height for sample in samples)
    for_range = (FEWEST_PHOTOS + 2) / len(samples)  # Groups of photos may make the part a little smaller than asked.
    share = min(_VALIDATION_SHARE, _ENOUGH_VALIDATION_PHOTOS / len(samples), _ENOUGH_VALIDATION_PIXELS / pixels)
    return max(share, for_range) if for_range <= _MOST_VALIDATION_SHARE else _VALIDATION_SHARE
