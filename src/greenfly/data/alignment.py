"""Which photos may show one scene, and how the one lies on the other. Places run from 0 to 1 across each photo."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from greenfly.core.boxes import Floats, Indices, Pixels

WORKING_SIDE = 480
THUMBNAIL_SIDE = 128

_PATTERN_SIDE = 32
_CANDIDATES = 3
"""Each search proposes this many partners for a photo, which keeps the checking linear. Chains join larger groups."""
_MIN_CORRELATION = 0.3
_LANDMARKS = 300
_SORTINGS = 24
_MAX_BITS_APART = 48
_MIN_LANDMARKS = 10

_MIRROR = np.array([[-1.0, 0, 1], [0, 1, 0], [0, 0, 1]])
_QUARTER_TURN = np.array([[0.0, 1, 0], [-1, 0, 1], [0, 0, 1]])  # as np.rot90 turns


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """A square grey thumbnail, and ORB landmarks: places (N, 2) and descriptors (N, 32)."""

    thumbnail: NDArray[np.uint8]
    places: Floats
    descriptors: NDArray[np.uint8]

    @classmethod
    def of(cls, pixels: Pixels) -> "Fingerprint":
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        thumbnail = np.asarray(cv2.resize(grey, (THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA), np.uint8)
        finder = cv2.ORB.create(_LANDMARKS, nlevels=4, fastThreshold=10)
        points, descriptors = finder.detectAndCompute(grey, None) if min(grey.shape) > 64 else ((), None)
        if descriptors is None:
            return cls(thumbnail, np.empty((0, 2)), np.empty((0, 32), np.uint8))
        places = (np.array([point.pt for point in points]) + 0.5) / grey.shape[::-1]
        return cls(thumbnail, places, np.asarray(descriptors, np.uint8))


def propose_alignments(prints: Sequence[Fingerprint], centres: Sequence[Floats]) -> Iterator[tuple[int, int, Floats]]:
    """Two indices, and the homography that takes places in the first photo to the second. Many are wrong."""
    yield from _alike_when_turned([_pattern(each.thumbnail) for each in prints])
    # On a fixed rig all boards look alike, and only the layout of their insects tells them apart.
    layouts = (np.histogram2d(each[:, 1], each[:, 0], _PATTERN_SIDE, [(0, 1), (0, 1)])[0] for each in centres)
    yield from _alike_when_turned([_pattern(layout) for layout in layouts])
    for first, second in _sharing_landmarks(prints):
        if (homography := _fit_homography(prints[first], prints[second])) is not None:
            yield first, second, homography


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


def _sharing_landmarks(prints: Sequence[Fingerprint]) -> list[tuple[int, int]]:
    """Each photo's best partners by landmarks. Sorting by a few of their bytes puts like descriptors side by side."""
    descriptors = np.concatenate([each.descriptors for each in prints])
    owner = np.repeat(np.arange(len(prints)), [len(each.descriptors) for each in prints])
    rng = np.random.default_rng(0)
    twins: list[Indices] = []
    for _ in range(_SORTINGS):
        order = np.argsort(descriptors.take(rng.permutation(32)[:8], axis=1).view(np.uint64)[:, 0])
        words = descriptors.view(np.uint64)[order]
        close = np.bitwise_count(words[1:] ^ words[:-1]).sum(axis=1) <= _MAX_BITS_APART
        twins.append(order[1:][close] * len(owner) + order[:-1][close])
    one, other = (owner[side] for side in np.divmod(np.unique(np.concatenate(twins)), max(len(owner), 1)))
    both_ways = np.concatenate([one * len(prints) + other, other * len(prints) + one])
    pairs, votes = np.unique(both_ways[np.tile(one != other, 2)], return_counts=True)
    first, second = np.divmod(pairs[np.lexsort((-votes, pairs // len(prints)))], len(prints))
    best = np.arange(len(first)) - np.searchsorted(first, first) < _CANDIDATES
    return sorted({(min(pair), max(pair)) for pair in zip(first[best].tolist(), second[best].tolist(), strict=True)})


def _fit_homography(first: Fingerprint, second: Fingerprint) -> Floats | None:
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(first.descriptors, second.descriptors)
    pairs = np.array([(match.queryIdx, match.trainIdx) for match in matches if match.distance <= _MAX_BITS_APART])
    if len(pairs) < _MIN_LANDMARKS:
        return None
    starts, ends = first.places[pairs[:, 0]], second.places[pairs[:, 1]]
    homography, fits = cv2.findHomography(starts, ends, cv2.RANSAC, 3 / WORKING_SIDE, maxIters=200)
    if homography is None or fits.sum() < _MIN_LANDMARKS or not 0.1 < abs(np.linalg.det(homography)) < 10:
        return None
    return np.asarray(homography, np.float64)
