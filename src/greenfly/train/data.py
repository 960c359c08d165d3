"""From a user's labelled photos to a job with nothing to tune: the validation split, the labels and the scale."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from greenfly.core.boxes import Boxes
from greenfly.core.model import Credit, Model
from greenfly.core.ranges import ALL
from greenfly.core.sample import Dataset, Sample
from greenfly.data.crops import Source
from greenfly.data.duplicates import Comparison, compare_scenes, fullest_of_each_scene
from greenfly.data.expand import made_from, originals
from greenfly.data.metadata import part_of
from greenfly.data.split import split_samples
from greenfly.errors import GreenflyError
from greenfly.evaluate.calibrate import FEWEST_PHOTOS
from greenfly.train.config import TrainingJob, fine_tuning, quick_recipe

VALIDATION = "validation"

_ENLARGE_BELOW = 10
_LENGTH_TO_KEEP = 20

_SHARE, _MOST_SHARE = 1 / 5, 1 / 3
_FEWEST_COMPARED, _MOST_SHARE_OF_FEW = 5, 3 / 8
_ENOUGH_PHOTOS = 60
_ENOUGH_PIXELS = 150e6  # Scoring them comes out of the minutes.


def job_for(
    dataset: Dataset,
    out: Path,
    minutes: float,
    *,
    start: Model | None,
    architecture: str = "greenfly",
    group: str | None = None,
    seed: int = 0,
) -> TrainingJob:
    check_trainable(dataset)
    learned, held_out = hold_out(dataset, start.learned_from if start else frozenset(), group, seed)
    job = job_on(dataset, learned, held_out, out)
    recipe = quick_recipe(architecture, minutes)
    job = replace(job, minutes=minutes, architecture=architecture, recipe=recipe, seed=seed)
    return _going_on_from(start, job, dataset.labels) if start else job


def _going_on_from(start: Model, job: TrainingJob, sought: Sequence[str]) -> TrainingJob:
    """The start's labels stay, in their order, and new ones follow."""
    unmarked = tuple(label for label in start.network_labels if label not in job.labels)
    labels = tuple(dict.fromkeys([*(own for own in start.card.labels if own in (*unmarked, *job.labels)), *job.labels]))
    failures = [
        f"The photos marked no `{label}`. It is kept, but may be much weaker: count it with the starting model."
        for label in unmarked
    ]
    if start.lessons:
        lost = ", ".join(f"`{label}`" for label in start.card.taught if label not in labels)
        failures.append(
            "The starting model's lessons rested on its old network, and are dropped."
            + (f" The photos marked no {lost}, so `greenfly teach` must add that again." if lost else "")
        )
    return replace(
        job,
        start=start,
        fine_tunes=True,
        labels=labels,
        unmarked=unmarked,
        unsought=frozenset(unmarked) - set(sought),
        recipe=fine_tuning(job.recipe, start.network_labels, job.labels),
        known_failures=(*job.known_failures, *failures),
    )


def job_on(dataset: Dataset, learned: Sequence[Sample], held_out: Sequence[Sample], out: Path) -> TrainingJob:
    """All that follows from the photos. The job has no minutes yet."""
    boxes = Boxes.join(sample.boxes for sample in learned)
    labels = tuple(sorted(set(boxes.labels.tolist())))
    unchecked = [label for label in labels if not any(label in sample.boxes.labels for sample in held_out)]
    return TrainingJob(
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


def hold_out(
    dataset: Dataset, known: frozenset[str], group: str | None, seed: int
) -> tuple[list[Sample], list[Sample]]:
    """The photos to learn from, and the validation photos. `known` are the digests of photos already learned from."""
    samples = originals(dataset.samples)
    comparison = compare_scenes(samples)
    comparison.refuse_unreadable()  # now, and not when training comes to that photo
    stated = {sample for sample in samples if part_of(sample) == "val"}
    share = validation_share(samples, len(stated) / len(samples) % 1)
    split = partial(split_samples, samples, [1 - share, share], seed=seed, group=group, comparison=comparison)
    seen = {sample for sample in samples if sample.digest in known}
    # Each wish gives way where it would leave either part without boxes.
    for learn in (seen | (set(samples) - stated), seen, set()):
        learned, held_out = split(in_first=learn)
        while lacking := _labels_of(held_out) - _labels_of(learned):
            learn = learn | {next(sample for sample in held_out if label in sample.boxes.labels) for label in lacking}
            learned, held_out = split(in_first=learn)
        if _labels_of(learned) and _labels_of(held_out):
            return learned + made_from(learned, dataset.samples), _one_of_each_scene(samples, held_out, comparison)
    raise GreenflyError(
        f"{dataset.root}: its objects are all in one photo, scene or group, so none can be held out to check the "
        "model. Label insects on other leaves or boards too."
    )


def validation_share(samples: Sequence[Sample], stated: float = 0) -> float:
    """A fifth, unless the set has a validation folder. More for a comparison or a range; less of plenty."""
    pixels = sum(sample.width * sample.height for sample in samples)
    for_range = (FEWEST_PHOTOS + 2) / len(samples)  # Groups of photos may make the part a little smaller than asked.
    enough = max(min(_ENOUGH_PHOTOS / len(samples), _ENOUGH_PIXELS / pixels), for_range)
    needed = for_range if for_range <= _MOST_SHARE else min(_FEWEST_COMPARED / len(samples), _MOST_SHARE_OF_FEW)
    return min(stated or max(_SHARE, needed), enough)


def _labels_of(samples: Sequence[Sample]) -> set[str]:
    return {label for sample in samples for label in sample.boxes.labels.tolist()}


def _one_of_each_scene(samples: Sequence[Sample], held_out: Sequence[Sample], comparison: Comparison) -> list[Sample]:
    """Copies would pass for more evidence than there is."""
    fullest = set(fullest_of_each_scene(samples, comparison))
    return [sample for sample in held_out if sample in fullest]
