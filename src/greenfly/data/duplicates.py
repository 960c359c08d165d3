"""Photos that must stay together: copies of one photo, and one scene photographed again.

Boards of one make share their print, and leaves their backdrop, so lining up is not enough. Two photos are the same
only if, once lined up, no spot differs or their labelled insects lie in the same places.
"""

import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import cv2
import numpy as np

from greenfly.core.boxes import Floats
from greenfly.core.errors import GreenflyError
from greenfly.core.geometry import area, overlapping_pairs
from greenfly.core.sample import Sample
from greenfly.data.alignment import THUMBNAIL_SIDE, WORKING_SIDE, Fingerprint, propose_alignments
from greenfly.images.reduced import read_reduced

_ROBOFLOW_COPY = re.compile(r"(.+)\.rf\.[0-9a-z]+", re.IGNORECASE)
_MAX_GREY_DIFFERENCE = 10
_SLACK = 0.006
"""How far, as a share of the photo, an insect may lie from where the homography puts it: boards bend."""
_MAX_CHANCE = 1e-7


class Duplicate(NamedTuple):
    """Two indices into the samples, the lower first, and why they are the same."""

    first: int
    second: int
    reason: str


class Comparison(NamedTuple):
    """Enough pairs to join each group of near-duplicates, and the photos that could not be compared."""

    duplicates: list[Duplicate]
    unreadable: dict[int, GreenflyError]


def compare_photos(samples: Sequence[Sample]) -> Comparison:
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as executor:
        outcomes = list(executor.map(_fingerprint, samples))
    unreadable = {index: error for index, error in enumerate(outcomes) if isinstance(error, GreenflyError)}
    blank = Fingerprint.of(np.zeros((1, 1, 3), np.uint8))
    prints = [outcome if isinstance(outcome, Fingerprint) else blank for outcome in outcomes]
    corners = [sample.boxes.corners / ((sample.width, sample.height) * 2) for sample in samples]
    reasons = dict.fromkeys(_roboflow_copies(samples), "Roboflow made both from one photo")
    for first, second, homography in propose_alignments(prints, list(map(_centres, corners))) if samples else ():
        pair = min(first, second), max(first, second)
        if pair in reasons:
            continue
        if _same_pixels(prints[first], prints[second], homography):
            reasons[pair] = "the same picture"
        elif _same_insects(corners[first], corners[second], homography):
            reasons[pair] = "the same insects in the same places"
    return Comparison([Duplicate(*pair, reason) for pair, reason in sorted(reasons.items())], unreadable)


def linked_groups(count: int, links: Iterable[tuple[int, int]]) -> list[list[int]]:
    """The numbers below `count`, in groups that no link leaves."""
    leader = list(range(count))

    def lead(index: int) -> int:
        while leader[index] != index:
            leader[index] = leader[leader[index]]
            index = leader[index]
        return index

    for first, second in links:
        leader[lead(second)] = lead(first)
    groups: dict[int, list[int]] = {}
    for index in range(count):
        groups.setdefault(lead(index), []).append(index)
    return list(groups.values())


def links_by_name(names: Iterable[str]) -> Iterator[tuple[int, int]]:
    """Link each index to the first that has its name. An empty name links nothing."""
    firsts: dict[str, int] = {}
    for index, name in enumerate(names):
        if name and firsts.setdefault(name, index) != index:
            yield firsts[name], index


def _fingerprint(sample: Sample) -> Fingerprint | GreenflyError:
    try:
        return Fingerprint.of(read_reduced(sample.photo, WORKING_SIDE))
    except GreenflyError as error:
        return error


def _roboflow_copies(samples: Sequence[Sample]) -> Iterator[tuple[int, int]]:
    """Roboflow names each augmented copy of `leaf.jpg` `leaf_jpg.rf.HASH.jpg`."""
    matches = (_ROBOFLOW_COPY.fullmatch(sample.photo.stem) for sample in samples)
    return links_by_name(match[1] if match else "" for match in matches)


def _same_pixels(first: Fingerprint, second: Fingerprint, homography: Floats) -> bool:
    """Whether half of the picture or more is shared, and no spot of it differs once the exposure is matched."""
    to_pixels = np.array([[THUMBNAIL_SIDE, 0, -0.5], [0, THUMBNAIL_SIDE, -0.5], [0, 0, 1]])
    warp = to_pixels @ homography @ np.linalg.inv(to_pixels)
    moved = cv2.warpPerspective(first.thumbnail.astype(np.float32), warp, second.thumbnail.shape, borderValue=(np.nan,))
    one, other = (cv2.GaussianBlur(each.astype(np.float32), (3, 3), 0) for each in (moved, second.thumbnail))
    shared = np.isfinite(one)
    one, other = one[shared], other[shared]
    if shared.mean() < 0.5 or min(one.std(), other.std()) < 1:
        return False
    difference = np.abs((one - one.mean()) * (other.std() / one.std()) - (other - other.mean()))
    return bool(difference.max() <= min(_MAX_GREY_DIFFERENCE, other.std()))


def _same_insects(first: Floats, second: Floats, homography: Floats) -> bool:
    """Whether most insects of the emptier photo are in the other too, and more of them than chance explains."""
    if len(first) > len(second):
        first, second, homography = second, first, np.linalg.inv(homography)
    if not len(first):
        return False
    moved = np.asarray(cv2.perspectiveTransform(_centres(first)[None], homography)[0], np.float64)
    moved = moved[((moved >= 0) & (moved <= 1)).all(axis=1)]
    reach = (second[:, 2:] - second[:, :2]) / 4
    targets = np.hstack([_centres(second) - reach, _centres(second) + reach])
    arrived, met = overlapping_pairs(np.hstack([moved - _SLACK, moved + _SLACK]), targets)
    hits = min(len(np.unique(arrived)), len(np.unique(met)))
    if not hits or hits < len(moved) / 2:
        return False
    # Insects gather, so chance is judged on the part of the photo that they take up.
    ground = max(float(np.prod(np.ptp(_centres(second), axis=0))), 0.05)
    expected = len(moved) * -math.expm1(-area(targets + np.array([-1, -1, 1, 1]) * _SLACK).sum() / ground)
    # Chernoff's bound on the chance of so many hits.
    return hits > expected and hits - expected - hits * math.log(hits / expected) < math.log(_MAX_CHANCE)


def _centres(corners: Floats) -> Floats:
    return (corners[:, :2] + corners[:, 2:]) / 2
