"""Following a camera's motion.

Each frame is laid on the nearest of the views that were kept, and not on the frame before. So errors do not add up from
frame to frame, and a camera that turns back finds its old ground where it was.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from greenfly.core.boxes import Floats, Pixels
from greenfly.field.alignment import Landmarks, align, moved

WORKING_SIDE = 640
MOST_VIEWS = 200

_POINTS, _FEWEST_POINTS = 120, 10
_NEW_VIEW_FROM = 0.2  # How far the frame's corners may move, against its short side.
_TIRED_SHARE = 0.4  # A view is replaced once so few of its points are found again, as when the light changes.
_LEAST_SHARE = 0.2
_TOLERANCE = 1.5
_VIEWS_SEARCHED = 3
_STILL = 24  # Grey levels.


@dataclass(frozen=True, eq=False)
class _View:
    grey: Pixels
    pose: Floats
    points: Floats

    @cached_property
    def landmarks(self) -> Landmarks:
        return Landmarks.of(self.grey)


class Motion:
    """A pose takes a working frame's pixels to those of the scene, which are its first frame's."""

    def __init__(self) -> None:
        self._views: list[_View] = []  # The one used last comes last.
        self._pose: Floats = np.eye(3)
        self._step: Floats = np.eye(3)

    def follow(self, grey: Pixels, search: bool) -> Floats | None:
        """None where the frame cannot be placed. `search` tries harder, at a cost, before giving up."""
        pose: Floats | None = self._pose if not self._views else None
        if self._views and self._views[-1].grey.shape == grey.shape:
            pose = self._track(grey, self._pose @ self._step)
            pose = self._search(grey) if pose is None and search else pose
        if pose is None:
            self._step = np.eye(3)
            return None
        if not self._views:
            self._keep(grey, pose)
        self._pose, self._step = pose, np.linalg.inv(self._pose) @ pose
        return pose

    def _track(self, grey: Pixels, guess: Floats) -> Floats | None:
        distances = self._distances(guess)
        # The view in use stays while it is near, so that a still camera does not flit between two.
        index = len(distances) - 1 if distances[-1] < _NEW_VIEW_FROM else int(distances.argmin())
        for view in dict.fromkeys([self._views[index], self._views[-1]]):
            if (found := _flow(view, grey, np.linalg.inv(guess) @ view.pose)) is not None:
                pose = view.pose @ np.linalg.inv(found[0])
                self._views.remove(view)
                if found[1] >= _TIRED_SHARE or distances.min() >= _NEW_VIEW_FROM:
                    self._views.append(view)
                if found[1] < _TIRED_SHARE or distances.min() >= _NEW_VIEW_FROM:
                    self._keep(grey, pose)
                return pose
        # A plain board has too few points to follow, and a camera that has not moved needs none.
        view = self._views[-1]
        return view.pose if cv2.blur(cv2.absdiff(view.grey, grey), (3, 3)).max() <= _STILL else None

    def _search(self, grey: Pixels) -> Floats | None:
        landmarks = Landmarks.of(grey)
        for index in np.argsort(self._distances(self._pose))[:_VIEWS_SEARCHED]:
            view = self._views[index]
            if found := align(landmarks, view.landmarks):
                # As a turn, zoom and shift, like every other pose. Perspective would run away over a long sweep.
                places = _corners(grey).astype(np.float32)
                fitted = cv2.estimateAffinePartial2D(
                    places, moved(places, found[0]).astype(np.float32), method=cv2.LMEDS
                )[0]
                pose: Floats = view.pose @ np.vstack([fitted, (0, 0, 1)])
                self._keep(grey, pose)
                return pose
        return None

    def _keep(self, grey: Pixels, pose: Floats) -> None:
        # The quality is against the best corner, which may be one glint, so it is set very low.
        points = cv2.goodFeaturesToTrack(grey, _POINTS, 0.001, max(grey.shape) / 30, blockSize=7)
        view = _View(
            grey,
            pose,
            np.zeros((0, 2), np.float32) if points is None else np.asarray(points, np.float32).reshape(-1, 2),
        )
        self._views = [*self._views[1 - MOST_VIEWS :], view]

    def _distances(self, pose: Floats) -> Floats:
        grey = self._views[-1].grey
        corners = np.column_stack([_corners(grey), np.ones(4)]).T
        shifts = np.linalg.inv(pose) @ np.array([view.pose for view in self._views]) @ corners - corners
        distances: Floats = np.linalg.norm(shifts, axis=1).max(axis=1) / min(grey.shape)
        return distances


def _corners(grey: Pixels) -> Floats:
    return np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float64) * grey.shape[::-1]


def _flow(view: _View, grey: Pixels, guess: Floats) -> tuple[Floats, float] | None:
    """From the view to the frame, and the share of the view's points in sight that agree."""
    expected = moved(view.points, guess).astype(np.float32)
    in_sight = ((expected > 0) & (expected < grey.shape[::-1])).all(axis=1)
    if in_sight.sum() < _FEWEST_POINTS:
        return None
    starts = view.points[in_sight]
    # Optical flow takes brightness to stay as it was, and a camera changes its exposure.
    grey = np.asarray(cv2.convertScaleAbs(grey, alpha=_gain(view.grey, starts, grey, expected[in_sight])), np.uint8)
    ends, found, _ = cv2.calcOpticalFlowPyrLK(
        view.grey, grey, starts, expected[in_sight], winSize=(15, 15), maxLevel=3, flags=cv2.OPTFLOW_USE_INITIAL_FLOW
    )
    followed = found[:, 0] > 0
    if followed.sum() < _FEWEST_POINTS:
        return None
    fitted, fits = cv2.estimateAffinePartial2D(starts[followed], ends[followed], ransacReprojThreshold=_TOLERANCE)
    if (
        fitted is None
        or fits.sum() < max(_FEWEST_POINTS, _LEAST_SHARE * len(starts))
        or np.linalg.det(fitted[:, :2]) < 0.25
    ):
        return None
    return np.vstack([fitted, (0, 0, 1)]), float(fits.sum() / len(starts))


def _gain(before: Pixels, starts: Floats, now: Pixels, ends: Floats) -> float:
    old, new = (grey[tuple(places.astype(int).T[::-1])].mean() for grey, places in ((before, starts), (now, ends)))
    return float(np.clip(old / max(new, 1), 0.5, 2))
