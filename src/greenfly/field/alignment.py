"""How one picture lies on another, however far apart they were taken."""

from typing import NamedTuple

import cv2
import numpy as np

from greenfly.core.boxes import Floats, Pixels

_LANDMARKS = 3_000
_FEWEST_AGREEING = 15
_CLEARLY_NEAREST = 0.8
_TOLERANCE = 3.0
_MOST_ZOOM = 4.0


class Landmarks(NamedTuple):
    places: Floats
    descriptors: Floats
    size: tuple[int, ...]

    @classmethod
    def of(cls, grey: Pixels) -> "Landmarks":
        # Leaves have little contrast, so far weaker landmarks than usual are taken.
        points, descriptors = cv2.SIFT.create(_LANDMARKS, contrastThreshold=0.005).detectAndCompute(grey, None)
        places = np.array([point.pt for point in points], np.float32).reshape(-1, 2)
        return cls(places, np.asarray(descriptors if len(places) else [], np.float32), grey.shape[::-1])


def align(first: Landmarks, second: Landmarks) -> tuple[Floats, int] | None:
    """The homography from the first picture to the second, and the number of landmarks that agree on it."""
    if min(len(first.places), len(second.places)) < _FEWEST_AGREEING:
        return None
    nearest = cv2.BFMatcher().knnMatch(first.descriptors, second.descriptors, 2)
    # One landmark may be the nearest to many, which would all agree on squashing the picture onto it.
    pairs = {
        best.trainIdx: best.queryIdx for best, other in nearest if best.distance < _CLEARLY_NEAREST * other.distance
    }
    if len(pairs) < _FEWEST_AGREEING:
        return None
    starts, ends = first.places[list(pairs.values())], second.places[list(pairs)]
    homography, fits = cv2.findHomography(starts, ends, cv2.USAC_MAGSAC, _TOLERANCE)
    if homography is None or fits.sum() < _FEWEST_AGREEING:
        return None
    width, height = first.size
    outline = moved(
        np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float64), np.asarray(homography, float)
    )
    share = cv2.contourArea(outline.astype(np.float32), oriented=True) / (width * height)
    if not (cv2.isContourConvex(outline.astype(np.float32)) and _MOST_ZOOM**-2 < share < _MOST_ZOOM**2):
        return None
    return np.asarray(homography, np.float64), int(fits.sum())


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
