"""Photos that must stay together: copies of one photo, and one scene photographed again.

Boards of one make share their print, and leaves their backdrop, so lining up is not enough. Two photos are the same
only if, once lined up, no spot differs or their labelled insects lie in the same places. Places run from 0 to 1
across each photo.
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

from greenfly.core.boxes import Floats, Indices, Pixels
from greenfly.core.geometry import group_numbers, overlapping_pairs
from greenfly.core.sample import Sample
from greenfly.errors import GreenflyError
from greenfly.images.keypoints import MAX_HAMMING_DISTANCE, Keypoints, align, moved
from greenfly.images.pyramid import read_reduced

CUT_FROM = "cut_from"
"""The metadata column that names a patch's photo."""

_WORKING_SIDE = 480
_THUMBNAIL_SIDE = 128
_PATTERN_SIDE = 32
_CANDIDATES = 3
"""Each search proposes this many partners for a photo, which keeps the checking linear. Chains join larger groups."""
_MIN_CORRELATION = 0.3
_SORTINGS = 24
_MIN_INLIERS = 10
_MIRROR = np.array([[-1.0, 0, 1], [0, 1, 0], [0, 0, 1]])
_QUARTER_TURN = np.array([[0.0, 1, 0], [-1, 0, 1], [0, 0, 1]])  # as np.rot90 turns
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


class _Fingerprint(NamedTuple):
    thumbnail: NDArray[np.uint8]
    """Square and grey."""
    keypoints: Keypoints

    @classmethod
    def of(cls, pixels: Pixels) -> "_Fingerprint":
        grey = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)
        thumbnail = cv2.resize(grey, (_THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA)
        return cls(np.asarray(thumbnail, np.uint8), Keypoints.orb(grey))


def compare_photos(samples: Sequence[Sample]) -> Comparison:
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as executor:
        outcomes = list(executor.map(_fingerprint, samples))
    unreadable = {index: error for index, error in enumerate(outcomes) if isinstance(error, GreenflyError)}
    blank = _Fingerprint.of(np.zeros((1, 1, 3), np.uint8))
    prints = [outcome if isinstance(outcome, _Fingerprint) else blank for outcome in outcomes]
    corners = [sample.boxes.corners / ((sample.width, sample.height) * 2) for sample in samples]
    reasons = dict.fromkeys(_roboflow_copies(samples), "Roboflow made both from one photo")
    for first, second, homography in _propose_alignments(prints, list(map(_centres, corners))) if samples else ():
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


def _fingerprint(sample: Sample) -> _Fingerprint | GreenflyError:
    try:
        return _Fingerprint.of(read_reduced(sample.photo, _WORKING_SIDE))
    except GreenflyError as error:
        return error


def _roboflow_copies(samples: Sequence[Sample]) -> Iterator[tuple[int, int]]:
    """Roboflow names each augmented copy of `leaf.jpg` `leaf_jpg.rf.HASH.jpg`."""
    matches = (_ROBOFLOW_COPY.fullmatch(sample.photo.stem) for sample in samples)
    return links_by_name(match[1] if match else "" for match in matches)


def _propose_alignments(prints: Sequence[_Fingerprint], centres: Sequence[Floats]) -> Iterator[tuple[int, int, Floats]]:
    """Two indices, and the homography that takes places in the first photo to the second. Many are wrong."""
    yield from _alike_when_turned([_pattern(each.thumbnail) for each in prints])
    # On a fixed rig all boards look alike, and only the layout of their insects tells them apart.
    layouts = (np.histogram2d(each[:, 1], each[:, 0], _PATTERN_SIDE, [(0, 1), (0, 1)])[0] for each in centres)
    yield from _alike_when_turned([_pattern(layout) for layout in layouts])
    for first, second in _sharing_keypoints(prints):
        one, other = prints[first].keypoints, prints[second].keypoints
        if found := align(one, other, _MIN_INLIERS):
            yield first, second, np.linalg.inv(_to_pixels(*other.size)) @ found[0] @ _to_pixels(*one.size)


def _to_pixels(width: int, height: int) -> Floats:
    return np.array([[width, 0, -0.5], [0, height, -0.5], [0, 0, 1]])


def _pattern(picture: NDArray[np.generic]) -> Floats:
    """A tiny picture without its broad shading, of unit length, so that a dot product is a correlation."""
    small = cv2.resize(picture.astype(np.float32), (_PATTERN_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    detail = np.subtract(cv2.GaussianBlur(small, (0, 0), 0.7), cv2.GaussianBlur(small, (0, 0), 3))
    return np.asarray(detail / max(float(np.linalg.norm(detail)), 1e-3), np.float32)


def _alike_when_turned(patterns: Sequence[Floats]) -> Iterator[tuple[int, int, Floats]]:
    """Each pattern's best partners, under the eight flips and quarter turns."""
    stack = np.stack(patterns)
    flat = stack.reshape(len(stack), -1)
    poses = [(mirrored, turns) for mirrored in (0, 1) for turns in range(4)]
    for index in range(0, len(stack), 128):
        block = stack[index : index + 128]
        posed = np.stack([np.rot90(block[..., ::-1] if flip else block, turns, (1, 2)) for flip, turns in poses])
        likeness = posed.reshape(len(poses), len(block), -1) @ flat.T
        for row, best in enumerate(likeness.max(axis=0)):
            best[index + row] = 0
            alike = np.flatnonzero(best >= _MIN_CORRELATION)
            for other in alike[np.argsort(-best[alike], kind="stable")[:_CANDIDATES]].tolist():
                mirrored, turns = poses[likeness[:, row, other].argmax()]
                turn = np.linalg.matrix_power(_QUARTER_TURN, turns)
                yield index + row, other, turn @ _MIRROR if mirrored else turn


def _sharing_keypoints(prints: Sequence[_Fingerprint]) -> list[tuple[int, int]]:
    """Each photo's best partners by keypoints. Sorting by a few of their bytes puts like descriptors side by side."""
    descriptors = np.concatenate([each.keypoints.descriptors for each in prints])
    owner = np.repeat(np.arange(len(prints)), [len(each.keypoints.descriptors) for each in prints])
    rng = np.random.default_rng(0)
    twins: list[Indices] = []
    for _ in range(_SORTINGS):
        order = np.argsort(descriptors.take(rng.permutation(32)[:8], axis=1).view(np.uint64)[:, 0])
        words = descriptors.view(np.uint64)[order]
        close = np.bitwise_count(words[1:] ^ words[:-1]).sum(axis=1) <= MAX_HAMMING_DISTANCE
        twins.append(order[1:][close] * len(owner) + order[:-1][close])
    one, other = (owner[side] for side in np.divmod(np.unique(np.concatenate(twins)), max(len(owner), 1)))
    both_ways = np.concatenate([one * len(prints) + other, other * len(prints) + one])
    pairs, votes = np.unique(both_ways[np.tile(one != other, 2)], return_counts=True)
    first, second = np.divmod(pairs[np.lexsort((-votes, pairs // len(prints)))], len(prints))
    best = np.arange(len(first)) - np.searchsorted(first, first) < _CANDIDATES
    return sorted({(min(pair), max(pair)) for pair in zip(first[best].tolist(), second[best].tolist(), strict=True)})


def _same_pixels(first: _Fingerprint, second: _Fingerprint, homography: Floats) -> bool:
    """Whether half of the picture or more is shared, and no spot of it differs once the exposure is matched."""
    to_pixels = _to_pixels(_THUMBNAIL_SIDE, _THUMBNAIL_SIDE)
    warp = to_pixels @ homography @ np.linalg.inv(to_pixels)
    warped = cv2.warpPerspective(
        first.thumbnail.astype(np.float32), warp, second.thumbnail.shape, borderValue=(np.nan,)
    )
    one, other = (cv2.GaussianBlur(each.astype(np.float32), (3, 3), 0) for each in (warped, second.thumbnail))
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
    if not len(both) or (both[:, 2:] - both[:, :2]).max() * _THUMBNAIL_SIDE >= _VISIBLE_PIXELS:
        return False
    return _arrivals(_moved_centres(first, homography), second) < max(len(first), len(second)) / 2


def _same_insects(first: Floats, second: Floats, homography: Floats) -> bool:
    """Whether most insects of the emptier photo are in the other too, and more of them than chance explains."""
    if len(first) > len(second):
        first, second, homography = second, first, np.linalg.inv(homography)
    places = _moved_centres(first, homography)
    reach = (second[:, 2:] - second[:, :2]) / 4
    targets = np.hstack([_centres(second) - reach, _centres(second) + reach])
    hits = _arrivals(places, targets)
    if not hits or hits < len(places) / 2:
        return False
    # Any two colonies meet if one is laid on the other, but then they also do when it is laid a little to the side.
    step = 2 * (_SLACK + float(np.median(reach)))
    aside = float(np.mean([_arrivals(places + step * direction, targets) for direction in _COMPASS]))
    scattered = len(places) * -math.expm1(-4 * (reach + _SLACK).prod(axis=1).sum())
    expected = max(aside, scattered)
    # Chernoff's bound on the chance of so many hits.
    return hits > expected and hits - expected - hits * math.log(hits / expected) < math.log(_MAX_CHANCE)


def _arrivals(points: Floats, targets: Floats) -> int:
    """How many points have a target to themselves."""
    arrived, met = overlapping_pairs(np.hstack([points - _SLACK, points + _SLACK]), targets)
    return min(len(np.unique(arrived)), len(np.unique(met)))


def _moved_centres(corners: Floats, homography: Floats) -> Floats:
    """The centres that the other photo shows, in its places."""
    places = moved(_centres(corners), homography)
    return places[((places >= 0) & (places <= 1)).all(axis=1)]


def _centres(corners: Floats) -> Floats:
    return (corners[:, :2] + corners[:, 2:]) / 2
