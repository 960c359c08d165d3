"""Choosing which of a user's photos check the model, rather than teach it."""

from collections.abc import Sequence
from functools import partial

from greenfly.core.sample import Dataset, Sample
from greenfly.data.duplicates import Comparison, compare_scenes, fullest_of_each_scene
from greenfly.data.expand import made_from, originals
from greenfly.data.metadata import part_of
from greenfly.data.split import split_samples
from greenfly.errors import GreenflyError
from greenfly.evaluate.calibrate import FEWEST_PHOTOS

_SHARE, _MOST_SHARE = 1 / 5, 1 / 3
_ENOUGH_PHOTOS = 60
_ENOUGH_PIXELS = 150e6  # Scoring them comes out of the minutes.


def hold_out(
    dataset: Dataset, known: frozenset[str], group: str | None, seed: int
) -> tuple[list[Sample], list[Sample]]:
    """The photos to learn from, and the validation photos. `known` are the digests of photos already learned from."""
    samples = originals(dataset.samples)
    comparison = compare_scenes(samples)
    comparison.refuse_unreadable()  # now, and not when training comes to that photo
    stated = {sample for sample in samples if part_of(sample) == "val"}
    share = _share(samples, len(stated) / len(samples) % 1)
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


def _share(samples: Sequence[Sample], stated: float) -> float:
    """A fifth, unless the set has a validation folder. More where that allows a range; less if there is plenty."""
    pixels = sum(sample.width * sample.height for sample in samples)
    for_range = (FEWEST_PHOTOS + 2) / len(samples)  # Groups of photos may make the part a little smaller than asked.
    enough = max(min(_ENOUGH_PHOTOS / len(samples), _ENOUGH_PIXELS / pixels), for_range)
    return min(stated or (max(_SHARE, for_range) if for_range <= _MOST_SHARE else _SHARE), enough)


def _labels_of(samples: Sequence[Sample]) -> set[str]:
    return {label for sample in samples for label in sample.boxes.labels.tolist()}


def _one_of_each_scene(samples: Sequence[Sample], held_out: Sequence[Sample], comparison: Comparison) -> list[Sample]:
    """Copies would pass for more evidence than there is."""
    fullest = set(fullest_of_each_scene(samples, comparison))
    return [sample for sample in held_out if sample in fullest]
