"""How the camera moves over the ground, from one frame to the next."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from greenfly.core.boxes import Floats, Pixels
from greenfly.images.keypoints import Keypoints, align, moved
from greenfly.images.pyramid import reduced

MOST_KEYFRAMES = 200

_CELLS, _FEWEST_POINTS = 10, 10
_MOVING_SHARE = 0.4  # Of the points that stand still. So many that move together are the ground, and the rest a rig.
_NEW_KEYFRAME_FROM = 0.2  # How far the frame's corners may move, against its short side.
_REPLACED_BELOW = 0.4  # A keyframe with a lower share of inliers is replaced, as when the light changes.
_STILL_REPLACED_BELOW = 0.7  # Or when a leaf is brought before a fixed camera.
_LEAST_INLIER_SHARE = 0.15
_RANSAC_PIXELS = 1.5
_KEYFRAMES_SEARCHED = 3
_CLEAR_SHARE = 0.8  # With so many points still, no other motion is sought.
_COARSE_SIDE, _FAINT = 200, 8
_PLAIN = 1e-6
_STILL = 24  # Grey levels.


class _Flow(NamedTuple):
    motion: Floats
    """From the keyframe to the frame."""
    share: float
    """Of the points in sight, those that agree."""
    moves: bool


@dataclass(frozen=True, eq=False)
class _Keyframe:
    grey: Pixels
    pose: Floats
    points: Floats

    @cached_property
    def keypoints(self) -> Keypoints:
        return Keypoints.sift(self.grey)


class CameraTracker:
    """Gives each reduced frame a pose, which takes its pixels to those of the first frame.

    A frame is registered to the nearest keyframe, not to the frame before. So errors do not add up from frame to frame,
    and a camera that turns back finds its old ground where it was.
    """

    def __init__(self) -> None:
        self._keyframes: list[_Keyframe] = []  # The one used last comes last.
        self._pose: Floats = np.eye(3)
        self._step: Floats = np.eye(3)

    def follow(self, grey: Pixels, search: bool) -> Floats | None:
        """None where the frame cannot be placed. `search` falls back on matching keypoints, which is slow."""
        if not self._keyframes:
            self._add_keyframe(grey, self._pose)
            return self._pose
        pose = None
        if self._keyframes[-1].grey.shape == grey.shape:
            pose = self._track(grey, self._pose @ self._step)
            if pose is None and search:
                pose = self._relocalise(grey)
        if pose is None:
            self._step = np.eye(3)
            return None
        self._pose, self._step = pose, np.linalg.inv(self._pose) @ pose
        return pose

    def _track(self, grey: Pixels, guess: Floats) -> Floats | None:
        distances = self._distances(guess)
        # The keyframe in use stays while it is near, so that a still camera does not flit between two.
        index = len(distances) - 1 if distances[-1] < _NEW_KEYFRAME_FROM else int(distances.argmin())
        for keyframe in dict.fromkeys([self._keyframes[index], self._keyframes[-1]]):
            if flow := _registered(keyframe, grey, np.linalg.inv(guess) @ keyframe.pose):
                pose = keyframe.pose @ np.linalg.inv(flow.motion)
                is_stale = flow.share < (_REPLACED_BELOW if flow.moves else _STILL_REPLACED_BELOW)
                is_new_ground = distances.min() >= _NEW_KEYFRAME_FROM
                self._keyframes.remove(keyframe)
                if is_new_ground or not is_stale:
                    self._keyframes.append(keyframe)
                if is_new_ground or is_stale:
                    self._add_keyframe(grey, pose)
                return pose
        # A plain board has too few points to follow, and a camera that has not moved needs none.
        keyframe = self._keyframes[-1]
        return keyframe.pose if cv2.blur(cv2.absdiff(keyframe.grey, grey), (3, 3)).max() <= _STILL else None

    def _relocalise(self, grey: Pixels) -> Floats | None:
        keypoints = Keypoints.sift(grey)
        for index in np.argsort(self._distances(self._pose))[:_KEYFRAMES_SEARCHED]:
            keyframe = self._keyframes[index]
            if found := align(keypoints, keyframe.keypoints):
                # As a similarity, like every other pose. Perspective would drift over a long sweep.
                places = _corners(grey).astype(np.float32)
                fitted = cv2.estimateAffinePartial2D(
                    places, moved(places, found[0]).astype(np.float32), method=cv2.LMEDS
                )[0]
                pose: Floats = keyframe.pose @ np.vstack([fitted, (0, 0, 1)])
                self._add_keyframe(grey, pose)
                return pose
        return None

    def _add_keyframe(self, grey: Pixels, pose: Floats) -> None:
        self._keyframes = [*self._keyframes[1 - MOST_KEYFRAMES :], _Keyframe(grey, pose, _points(grey))]

    def _distances(self, pose: Floats) -> Floats:
        grey = self._keyframes[-1].grey
        corners = np.column_stack([_corners(grey), np.ones(4)]).T
        shifts = np.linalg.inv(pose) @ np.array([keyframe.pose for keyframe in self._keyframes]) @ corners - corners
        distances: Floats = np.linalg.norm(shifts, axis=1).max(axis=1) / min(grey.shape)
        return distances


def _points(grey: Pixels) -> Floats:
    """The best corner in each cell of a grid, so that ground has a say by its area and not by its contrast."""
    strength = cv2.cornerMinEigenVal(cv2.pyrDown(grey), 5)[2:-2, 2:-2]
    height, width = (side // _CELLS for side in strength.shape)
    if not height * width:
        return np.zeros((0, 2), np.float32)
    blocks = strength[: height * _CELLS, : width * _CELLS].reshape(_CELLS, height, _CELLS, width)
    cells = blocks.swapaxes(1, 2).reshape(_CELLS**2, -1)
    (row, column), (y, x) = np.divmod(np.arange(_CELLS**2), _CELLS), np.divmod(cells.argmax(axis=1), width)
    points = 2 * (np.column_stack([column * width + x, row * height + y]) + 2)
    return np.asarray(points[cells.max(axis=1) > _PLAIN], np.float32)


def _corners(grey: Pixels) -> Floats:
    return np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float64) * grey.shape[::-1]


def _registered(keyframe: _Keyframe, grey: Pixels, guess: Floats) -> _Flow | None:
    """Near the guess first: that is quick, and coarse levels of a pyramid would cling to a part fixed in view."""
    near = _optical_flow(keyframe, grey, guess, levels=1)
    if near and near.share >= (_MOVING_SHARE if near.moves else _CLEAR_SHARE):
        return near
    shifted = _optical_flow(keyframe, grey, _shift_of_what_moved(keyframe.grey, grey), levels=1)
    flows = [flow for flow in (near, shifted, _optical_flow(keyframe, grey, guess, levels=3)) if flow]
    return max(flows, key=lambda flow: flow.share * (1 if flow.moves else _MOVING_SHARE), default=None)


def _shift_of_what_moved(before: Pixels, now: Pixels) -> Floats:
    old, new = (reduced(grey, _COARSE_SIDE).astype(np.float32) for grey in (before, now))
    old, new = (np.clip(grey - cv2.blur(grey, (7, 7)), -_FAINT, _FAINT) for grey in (old, new))
    changed, reach = cv2.blur(np.abs(old - new), (3, 3)) > _FAINT / 8, min(old.shape) // 2
    likeness = cv2.matchTemplate(np.pad(new * changed, reach), old * changed, cv2.TM_CCORR)
    shift = np.eye(3)
    shift[:2, 2] = np.subtract(cv2.minMaxLoc(likeness)[3], reach) * max(now.shape) / max(new.shape)
    return shift


def _optical_flow(keyframe: _Keyframe, grey: Pixels, guess: Floats, levels: int) -> _Flow | None:
    expected = moved(keyframe.points, guess).astype(np.float32)
    in_sight = ((expected > 0) & (expected < grey.shape[::-1])).all(axis=1)
    if in_sight.sum() < _FEWEST_POINTS:
        return None
    starts, expected = keyframe.points[in_sight], expected[in_sight]
    # Optical flow takes brightness to stay as it was, and a camera changes its exposure.
    grey = np.asarray(cv2.convertScaleAbs(grey, alpha=_exposure_gain(keyframe.grey, starts, grey, expected)), np.uint8)
    flowed, found, _ = cv2.calcOpticalFlowPyrLK(
        keyframe.grey, grey, starts, expected, winSize=(15, 15), maxLevel=levels, flags=cv2.OPTFLOW_USE_INITIAL_FLOW
    )
    ends, followed = np.asarray(flowed, np.float32), found[:, 0] > 0
    moving = followed & (np.linalg.norm(ends - starts, axis=1) > _RANSAC_PIXELS)
    still = int((followed & ~moving).sum())
    fitted, fits = _similarity(starts[moving], ends[moving])
    if still and not (moves := fits >= max(_FEWEST_POINTS, _MOVING_SHARE * still)):
        fitted, fits = _similarity(starts[followed], ends[followed])
    if fits < max(_FEWEST_POINTS, _LEAST_INLIER_SHARE * len(starts)):
        return None
    return _Flow(fitted, fits / len(starts), not still or moves)


def _similarity(starts: Floats, ends: Floats) -> tuple[Floats, int]:
    """The motion that most points share, and their number."""
    if len(starts) >= _FEWEST_POINTS:
        fitted, fits = cv2.estimateAffinePartial2D(starts, ends, ransacReprojThreshold=_RANSAC_PIXELS)
        if fitted is not None and np.linalg.det(fitted[:, :2]) >= 0.25:
            return np.vstack([fitted, (0, 0, 1)]), int(fits.sum())
    return np.eye(3), 0


def _exposure_gain(before: Pixels, starts: Floats, now: Pixels, ends: Floats) -> float:
    old, new = (grey[tuple(places.astype(int).T[::-1])].mean() for grey, places in ((before, starts), (now, ends)))
    return float(np.clip(old / max(new, 1), 0.5, 2))
