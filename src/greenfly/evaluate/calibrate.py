"""Choosing count thresholds and ranges, on photos that the model did not learn from."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from greenfly.core.boxes import Boxes, Floats, Indices
from greenfly.core.ranges import ALL, COVERAGE, Widths, doubts, spread
from greenfly.core.sample import Dataset
from greenfly.detect.nms import above_thresholds, outer_scores
from greenfly.evaluate.precision import Flags

FEWEST_PHOTOS = round(COVERAGE / (1 - COVERAGE))
"""With fewer, even the worst error seen is beaten more than one time in ten."""

_FEWEST_TELLING = 5
_THRESHOLDS = np.arange(10, 96) / 100
_DEFAULT = int(np.searchsorted(_THRESHOLDS, 0.55))
_SMOOTHING = np.exp(-0.5 * ((_THRESHOLDS[:, None] - _THRESHOLDS) / 0.02) ** 2)
_SMOOTHING /= _SMOOTHING.sum(axis=0)
_FEWEST_PER_PHOTO = 5  # A set's errors weigh against its true count, or this many a photo if it is nearly clean.

Sets = Sequence[tuple[Dataset, Sequence[Boxes]]]
"""Labelled photos, each with a model's finds."""


class _Fit(NamedTuple):
    """One label's threshold. The rest are for each photo, and `counted` is at the threshold that the others chose."""

    threshold: float
    by_others: Floats
    counted: Floats
    true: Floats
    sought: Flags


class Calibrated(NamedTuple):
    thresholds: dict[str, float]
    widths: Widths | None
    note: str
    """What the ranges rest on, or why there are none."""


def calibrate(labels: Sequence[str], sets: Sets, inherited: Widths | None = None) -> Calibrated:
    """For each label, the threshold of least count error plus bias, each set weighing the same, and a conformal range.

    A photo's error is taken at the threshold that the other photos would choose, so choosing does not flatter it.
    Where the photos are too few for a range, an `inherited` one serves, widened until it holds each of them.
    """
    truth = [sample.boxes for dataset, _ in sets for sample in dataset.samples]
    found = [finds for _, photos in sets for finds in photos]
    thresholds, judged = {}, {}
    all_counted, all_true = np.zeros(len(truth)), np.zeros(len(truth))
    for label in labels:
        thresholds[label], _, counted, true, sought = _fit(label, sets)
        judged[label] = (counted, true, sought)
        all_counted, all_true = all_counted + counted * sought, all_true + true
    judged[ALL] = (all_counted, all_true, np.ones(len(truth), bool))

    doubt = [doubts(finds, thresholds) for finds in found]
    widths: Widths = {}
    borrowed = []
    for key, (counted, true, sought) in judged.items():
        errors = _errors(counted[sought], true[sought], np.array([each[key] for each in doubt])[sought])
        if sought.sum() >= FEWEST_PHOTOS and len(errors) >= _FEWEST_TELLING:
            widths[key] = errors[min(math.ceil(COVERAGE * (len(errors) + 1) - 1e-9), len(errors)) - 1]
        elif errors and (width := (inherited or {}).get(key)) is not None:
            widths[key] = max(width, *errors)
            borrowed.append(key)
        else:
            widths[key] = None
    lacking = [key for key, width in widths.items() if width is None]
    needs = f"a range needs {FEWEST_PHOTOS} validation photos, {_FEWEST_TELLING} of them with the insect"
    if lacking == list(widths):
        return Calibrated(thresholds, None, f"None: {needs}, and there were {len(truth)} in all. Label more photos.")
    notes = []
    if len(lacking + borrowed) < len(widths):
        notes.append(
            f"Calibrated on {len(truth)} validation photos, to hold the true count nine times in ten on similar ones."
        )
    if borrowed:
        notes.append(
            f"For {', '.join(borrowed)}, the starting model's, widened where needed to hold the {len(truth)} "
            f"validation photos. How often it holds is unchecked: {needs}."
        )
    if lacking:
        notes.append(f"None for {', '.join(lacking)}: {needs}.")
    return Calibrated(thresholds, widths, " ".join(notes))


def counted_fairly(labels: Sequence[str], sets: Sets) -> Iterator[list[Boxes]]:
    """For each set, what each photo counts at the thresholds that the other photos would choose."""
    by_others = zip(*(_fit(label, sets).by_others.tolist() for label in labels), strict=True)
    for _, found in sets:
        yield [above_thresholds(finds, dict(zip(labels, next(by_others), strict=True))) for finds in found]


def _fit(label: str, sets: Sets) -> _Fit:
    samples = [sample for dataset, _ in sets for sample in dataset.samples]
    owner = np.repeat(np.arange(len(sets)), [len(dataset.samples) for dataset, _ in sets])
    sought = np.array([label not in sample.unsought for sample in samples])
    true = np.array([np.count_nonzero(sample.boxes.labels == label) for sample in samples], float)
    counts = np.array([_counts_by_threshold(finds[finds.labels == label]) for _, found in sets for finds in found])
    size = np.maximum(np.bincount(owner, true), _FEWEST_PER_PHOTO * np.bincount(owner))
    # With nothing to find, the highest threshold would always win.
    weights = sought / size[owner] * true[sought].any()
    best, by_others = map(_least, _costs((counts - true[:, None]) * weights[:, None], owner))
    counted = counts[np.arange(len(counts)), by_others]
    return _Fit(float(_THRESHOLDS[best]), _THRESHOLDS[by_others], counted, true, sought)


def _counts_by_threshold(found: Boxes) -> Floats:
    outdone = np.minimum(found.scores, outer_scores(found))
    below = [np.searchsorted(np.sort(scores), _THRESHOLDS) for scores in (outdone, found.scores)]
    counts: Floats = (below[0] - below[1]).astype(float)
    return counts


def _costs(errors: Floats, owner: Indices) -> tuple[Floats, Floats]:
    """Each threshold's cost with all photos, and without each. Bias counts too, as no mean of many photos loses it."""
    biases = np.array([errors[owner == number].sum(axis=0) for number in range(owner.max(initial=0) + 1)])
    with_all = np.abs(errors).sum(axis=0) + np.abs(biases).sum(axis=0)
    without_each = with_all - np.abs(errors) - np.abs(biases[owner]) + np.abs(biases[owner] - errors)
    return with_all @ _SMOOTHING, without_each @ _SMOOTHING


def _least(errors: Floats) -> Indices:
    """The best threshold along the last axis; among equals, the nearest to the default."""
    best: Indices = np.argmin(errors + 1e-6 * np.abs(np.arange(len(_THRESHOLDS)) - _DEFAULT), axis=-1)
    return best


def _errors(counted: Floats, true: Floats, doubt: Floats) -> list[float]:
    """In units of `spread`, least first."""
    # Clean photos counted as clean are easy, and would make the range too narrow for the others.
    telling = counted + true > 0
    spreads = [spread(count) for count in (counted + doubt * (true > counted))[telling]]
    return sorted((np.abs(counted - true)[telling] / spreads).tolist())
