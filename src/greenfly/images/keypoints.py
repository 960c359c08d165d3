"""Aligning two pictures by their keypoints, and moving points and boxes by the homography that this gives."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from greenfly.core.boxes import Floats, Pixels

MAX_HAMMING_DISTANCE = 48
"""Between two ORB descriptors of one spot, in bits."""

_RATIO_TEST = 0.8
_INLIER_PIXELS = 3.0
_MOST_ZOOM = 4.0


class Keypoints(NamedTuple):
    """Points (N, 2) in pixels of a picture of `size`, width first, and a descriptor for each."""

    points: Floats
    descriptors: NDArray[Any]
    size: tuple[int, ...]

    @classmethod
    def sift(cls, grey: Pixels) -> Self:
        """For pictures however far apart. Leaves have little contrast, so far weaker keypoints than usual are taken."""
        found, descriptors = cv2.SIFT.create(3_000, contrastThreshold=0.005).detectAndCompute(grey, None)
        return cls._of(found, np.asarray(descriptors if found else [], np.float32).reshape(-1, 128), grey)

    @classmethod
    def orb(cls, grey: Pixels) -> Self:
        """Few, quick and binary, for searching among thousands of pictures."""
        detector = cv2.ORB.create(300, nlevels=4, fastThreshold=10)
        found, descriptors = detector.detectAndCompute(grey, None) if min(grey.shape) > 64 else ((), None)
        return cls._of(found, np.asarray(descriptors if found else [], np.uint8).reshape(-1, 32), grey)

    @classmethod
    def _of(cls, found: Sequence[cv2.KeyPoint], descriptors: NDArray[Any], grey: Pixels) -> Self:
        return cls(np.array([each.pt for each in found], np.float32).reshape(-1, 2), descriptors, grey.shape[::-1])


def align(first: Keypoints, second: Keypoints, min_inliers: int = 15) -> tuple[Floats, int] | None:
    """The homography from the first picture to the second and its number of inliers, if a camera could give it."""
    if min(len(first.points), len(second.points)) < min_inliers or len(pairs := _match(first, second)) < min_inliers:
        return None
    starts, ends = first.points[list(pairs.values())], second.points[list(pairs)]
    homography, inliers = cv2.findHomography(starts, ends, cv2.USAC_MAGSAC, _INLIER_PIXELS)
    if homography is None or inliers.sum() < min_inliers:
        return None
    width, height = first.size
    outline = moved(
        np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float64), np.asarray(homography, float)
    )
    share = cv2.contourArea(outline.astype(np.float32), oriented=True) / (width * height)
    if not (cv2.isContourConvex(outline.astype(np.float32)) and _MOST_ZOOM**-2 < share < _MOST_ZOOM**2):
        return None
    return np.asarray(homography, np.float64), int(inliers.sum())


def _match(first: Keypoints, second: Keypoints) -> dict[int, int]:
    """For keypoints of the second, their partner in the first. One each, or many would squash a picture onto it."""
    if first.descriptors.dtype == np.uint8:
        mutual = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(first.descriptors, second.descriptors)
        matches = [match for match in mutual if match.distance <= MAX_HAMMING_DISTANCE]
    else:
        nearest = cv2.BFMatcher().knnMatch(first.descriptors, second.descriptors, 2)
        matches = [best for best, other in nearest if best.distance < _RATIO_TEST * other.distance]
    return {match.trainIdx: match.queryIdx for match in matches}


def moved(points: Floats, homography: Floats) -> Floats:
    lifted = points @ homography[:, :2].T + homography[:, 2]
    places: Floats = lifted[:, :2] / lifted[:, 2:]
    return places


def moved_boxes(corners: Floats, homography: Floats) -> Floats:
    """Insects are small and roundish, so a box keeps its shape, and follows its centre and the zoom there."""
    centres, reach = (corners[:, :2] + corners[:, 2:]) / 2, (corners[:, 2:] - corners[:, :2]) / 2
    depth = centres @ homography[2, :2] + homography[2, 2]
    reach = reach * np.sqrt(np.abs(np.linalg.det(homography) / depth**3))[:, None]
    middles = moved(centres, homography)
    return np.hstack([middles - reach, middles + reach])


def at_full_size(homography: Floats, from_scale: float, to_scale: float) -> Floats:
    """For a homography between reduced pictures, each this share of its full size."""
    full: Floats = np.diag([1 / to_scale, 1 / to_scale, 1]) @ homography @ np.diag([from_scale, from_scale, 1])
    return full
