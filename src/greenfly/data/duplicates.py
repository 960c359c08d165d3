"""Photos that must stay together: copies of one photo, and one scene photographed again.

Boards of one make share their print, and leaves their backdrop, so lining up is not enough. Two photos are the same
only if, once lined up, no spot differs or their labelled insects lie in the same places.
"""

import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from greenfly.core.boxes import Floats
from greenfly.core.geometry import group_numbers, overlapping_pairs
from greenfly.core.sample import Sample
from greenfly.data.alignment import THUMBNAIL_SIDE, WORKING_SIDE, Fingerprint, propose_alignments
from greenfly.errors import GreenflyError
from greenfly.images.reduced import read_reduced

CUT_FROM = "cut_from"
"""The metadata column that names a patch's photo."""

_ROBOFLOW_COPY = re.compile(r"(.+)\.rf\.[0-9a-z]+", re.IGNORECASE)
_MAX_GREY_DIFFERENCE = 10
_AROUND = np.ones((3, 3), np.uint8)
_VISIBLE_PIXELS = 3
_SLACK = 0.006
"""How far, as a share of the photo, an insect may lie from where the homography puts it: boards bend."""
_MAX_CHANCE = 1e-7
_COMPASS = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y])


class Duplicate(NamedTuple):
    """Two indices into the samples, the lower first, and why they are the same."""

    first: int
    second: int
    reason: str


class Comparison(NamedTuple):
    """Enough pairs to join each group of near-duplicates, and the photos that could not be compared."""

    duplicates: list[Duplicate]
    unreadable: dict[int, GreenflyError]

    def refuse_unreadable(self) -> None:
        if self.unreadable:
            raise next(iter(self.unreadable.values()))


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
        boxes = corners[first], corners[second]
        if _same_pixels(prints[first], prints[second], homography) and not _hides_difference(*boxes, homography):
            reasons[pair] = "the same picture"
        elif _same_insects(*boxes, homography):
            reasons[pair] = "the same insects in the same places"
    return Comparison([Duplicate(*pair, reason) for pair, reason in sorted(reasons.items())], unreadable)


def compare_scenes(samples: Sequence[Sample]) -> Comparison:
    """Like `compare_photos`, and the patches of one photo are one scene. Their photos were compared before cutting."""
    origins = [sample.metadata.get(CUT_FROM, "") for sample in samples]
    siblings = [Duplicate(*pair, "cut from one photo") for pair in links_by_name(origins)]
    comparison = Comparison([], {}) if all(origins) else compare_photos(samples)
    return Comparison(comparison.duplicates + siblings, comparison.unreadable)


def fullest_of_each_scene(samples: Sequence[Sample], comparison: Comparison) -> list[Sample]:
    scenes = linked_groups(len(samples), ((pair.first, pair.second) for pair in comparison.duplicates))
    return [samples[index] for index in sorted(max(scene, key=lambda at: len(samples[at].boxes)) for scene in scenes)]


def linked_groups(count: int, links: Iterable[tuple[int, int]]) -> list[list[int]]:
    """The numbers below `count`, in groups that no link leaves."""
    first, second = np.array(list(links), np.intp).reshape(-1, 2).T
    groups: dict[int, list[int]] = {}
    for index, number in enumerate(group_numbers(count, first, second).tolist()):
        groups.setdefault(number, []).append(index)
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
    if shared.mean() < 0.5:
        return False
    # An edge that both show may lie a fraction of a pixel off.
    edges = np.minimum(*(cv2.morphologyEx(np.nan_to_num(each), cv2.MORPH_GRADIENT, _AROUND) for each in (one, other)))
    # Highlights that are burnt out in one can be matched in one direction only.
    both_ways = (one[shared], other[shared]), (other[shared], one[shared])
    return any(_alike_in_tone(source, target, edges[shared] / 3) for source, target in both_ways)


def _alike_in_tone(source: NDArray[Any], target: NDArray[Any], allowance: NDArray[Any]) -> bool:
    source_tones, target_tones = np.sort(source), np.sort(target)
    contrast = float(target.std())
    if contrast < max(source.std() / 2, 1):
        return False
    knots = np.linspace(0, len(source) - 1, 16).astype(int)
    difference = np.abs(np.interp(source, source_tones[knots], target_tones[knots]) - target)
    return bool((difference <= min(_MAX_GREY_DIFFERENCE, contrast) + allowance).all())


def _hides_difference(first: Floats, second: Floats, homography: Floats) -> bool:
    """Whether the labels differ, in insects too small to show in a thumbnail: two boards on a fixed rig, say."""
    both = np.concatenate([first, second])
    if not len(both) or (both[:, 2:] - both[:, :2]).max() * THUMBNAIL_SIDE >= _VISIBLE_PIXELS:
        return False
    return _arrivals(_moved_centres(first, homography), second) < max(len(first), len(second)) / 2


def _same_insects(first: Floats, second: Floats, homography: Floats) -> bool:
    """Whether most insects of the emptier photo are in the other too, and more of them than chance explains."""
    if len(first) > len(second):
        first, second, homography = second, first, np.linalg.inv(homography)
    moved = _moved_centres(first, homography)
    reach = (second[:, 2:] - second[:, :2]) / 4
    targets = np.hstack([_centres(second) - reach, _centres(second) + reach])
    hits = _arrivals(moved, targets)
    if not hits or hits < len(moved) / 2:
        return False
    # Any two colonies meet if one is laid on the other, but then they also do when it is laid a little to the side.
    step = 2 * (_SLACK + float(np.median(reach)))
    aside = float(np.mean([_arrivals(moved + step * direction, targets) for direction in _COMPASS]))
    scattered = len(moved) * -math.expm1(-4 * (reach + _SLACK).prod(axis=1).sum())
    expected = max(aside, scattered)
    # Chernoff's bound on the chance of so many hits.
    return hits > expected and hits - expected - hits * math.log(hits / expected) < math.log(_MAX_CHANCE)


def _arrivals(points: Floats, targets: Floats) -> int:
    """How many points have a target to themselves."""
    arrived, met = overlapping_pairs(np.hstack([points - _SLACK, points + _SLACK]), targets)
    return min(len(np.unique(arrived)), len(np.unique(met)))


def _moved_centres(corners: Floats, homography: Floats) -> Floats:
    """The centres that the other photo shows, in its places."""
    x, y, depth = homography @ np.column_stack([_centres(corners), np.ones(len(corners))]).T
    moved: Floats = np.column_stack([x / depth, y / depth])
    return moved[((moved >= 0) & (moved <= 1)).all(axis=1)]


def _centres(corners: Floats) -> Floats:
    return (corners[:, :2] + corners[:, 2:]) / 2
