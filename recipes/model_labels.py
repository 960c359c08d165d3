"""Model-labelled photos: a thorough count by one model teaches the next. What it is unsure of is ignored."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from greenfly.core.boxes import Boxes, Indices
from greenfly.core.geometry import area, intersection
from greenfly.core.sample import IGNORED, Sample
from greenfly.images.find import find_photos
from greenfly.images.read import read_header, read_photo

_WINGED_APHID_LENGTHS = (8, 36)  # In the pan photos, where nearly all insects of that length are aphids.
_DARK = 0.55  # Of the water's brightness. What is paler is a shadow on the pan's floor.


def unlabelled_in(folder: Path) -> list[Sample]:
    headers = {photo: read_header(photo) for photo in find_photos([folder])}
    return [
        Sample(photo, own.width, own.height, Boxes.of(), unsought=frozenset({"insect"}))
        for photo, own in headers.items()
    ]


def completed(sample: Sample, found: Boxes, possible: float, sure: float) -> Sample:
    """The photo's own boxes, and the aphids that they leave unmarked."""
    shortest = 0.4 * np.median(sample.boxes.lengths) if len(sample.boxes) else 0  # Far smaller ones are specks.
    found = found[(found.labels == "aphid") & (found.scores >= possible) & (found.lengths >= shortest)]
    shared = intersection(found.corners[:, None], sample.boxes.corners[None])
    smaller = np.minimum(area(found.corners)[:, None], area(sample.boxes.corners))
    found = found[(shared < 0.5 * smaller).all(axis=1)]
    return sample.relabelled(Boxes.join([sample.boxes, _sure_or_ignored(found, sure)]))


def tightened(sample: Sample, found: Boxes, possible: float, sure: float) -> Sample:
    """For loose and incomplete labels. A marked aphid takes the box of its detection, or else half its own."""
    found = found[(found.scores >= possible / 3) & (found.lengths < 1.4 * np.median(sample.boxes.lengths))]
    # A loose box holds several aphids, and its own is in the middle.
    middles = sample.boxes.with_corners(0.6 * sample.boxes.corners + 0.4 * np.tile(sample.boxes.centres, 2))
    detection, marked = centre_matches(found, middles)
    scores = np.where(np.isin(np.arange(len(found)), detection), 1, found.scores)
    missed = sample.boxes[np.delete(np.arange(len(sample.boxes)), marked)]
    missed = missed.with_corners((missed.corners + np.tile(missed.centres, 2)) / 2)
    boxes = Boxes.join([_sure_or_ignored(replace(found, scores=scores)[scores >= possible], sure), missed])
    return replace(sample.relabelled(boxes), unsought=frozenset({"aphid", "insect"}))


def in_a_pan(sample: Sample, found: Boxes, possible: float, sure: float) -> Sample:
    green, found = read_photo(sample.photo).pixels[..., 1], found[found.scores >= possible]
    parts = (green[y1 : y2 + 1, x1 : x2 + 1] for x1, y1, x2, y2 in found.corners.astype(int))
    found = found[np.array([part.min() < _DARK * np.quantile(part, 0.9) for part in parts])]
    shortest, longest = _WINGED_APHID_LENGTHS
    is_unsure = (found.scores < sure) | (found.lengths < shortest)
    labels = np.select([is_unsure, found.lengths > longest], [IGNORED, "insect"], "aphid")
    return sample.relabelled(Boxes.of(found.corners, labels))


def centre_matches(found: Boxes, true: Boxes) -> tuple[Indices, Indices]:
    """Pairs in which a true box holds the centre of a detection that is at most three times as long."""
    within = (np.abs(found.centres[:, None] - true.centres) <= true.sizes / 2 + 1).all(axis=2)
    fits = within & (found.lengths[:, None] <= 3 * true.lengths)
    detection, marked = linear_sum_assignment(fits * (10 + found.scores[:, None]), maximize=True)
    return detection[fits[detection, marked]], marked[fits[detection, marked]]


def _sure_or_ignored(found: Boxes, sure: float) -> Boxes:
    return Boxes.of(found.corners, np.where(found.scores >= sure, "aphid", IGNORED))
