"""Counting each insect once over a video: a `Sweep` follows the camera, and gathers the detections in a `Scene`.

The network looks at some frames, and the camera's motion carries its boxes through the rest.
"""

from collections import Counter as Tally
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from greenfly.core.boxes import Boxes, Floats, Indices, Pixels
from greenfly.core.geometry import overlapping_pairs
from greenfly.core.kinds import is_aphid
from greenfly.core.result import Result
from greenfly.detect.counter import Counter
from greenfly.field.video import Frame
from greenfly.images.keypoints import Keypoints, align, at_full_size, moved, moved_boxes

MOST_KEYFRAMES = 200
MOST_INSECTS = 50_000
"""Past this many, those seen longest ago are counted and forgotten."""

_NEW_GROUND = 0.12  # Of the frame's short side. After such a move the network looks again.
_COMPRESSION = 0.94  # What video leaves of a photo's scores, measured on pans across training photos.
_LOST_LOOKS = 3  # A jolt blurs a few frames, after which the old ground may be found again.
_WORKING_SIDE = 640
_POINTS, _FEWEST_POINTS = 120, 10
_NEW_KEYFRAME_FROM = 0.2  # How far the frame's corners may move, against its short side.
_REPLACED_BELOW = 0.4  # A keyframe with a lower share of inliers is replaced, as when the light changes.
_LEAST_INLIER_SHARE = 0.2
_RANSAC_PIXELS = 1.5
_KEYFRAMES_SEARCHED = 3
_STILL = 24  # Grey levels.
_FLOOR_SHARE = 0.5  # Of the threshold. Weaker detections are ignored, and a miss scores half this.
_REACH = 1.2  # In body lengths, between two looks.
_MOST_SIZE_CHANGE = 2.0
_FORGOTTEN_AFTER = 12  # Misses in a row, for what does not count anyway.


class Sweep:
    """One camera's frames, of which the network looks at every `every`th at least."""

    def __init__(self, counter: Counter, every: int) -> None:
        self._counter, self._every = counter.for_video(), every
        thresholds = {label: _COMPRESSION * score for label, score in counter.thresholds.items()}
        self._camera, self._scene = CameraTracker(), Scene(thresholds)
        self._last: tuple[Result, Floats | None, int] | None = None
        self._lost, self._has_begun = 0, False
        self.breaks = 0
        """How often the camera's place was lost, after which insects may be counted again."""
        self.ids: Indices = np.zeros(0, np.intp)
        """For each of the last result's `counted`, a number that stays with that insect; -1 in an unusable frame."""

    @property
    def total(self) -> dict[str, int]:
        return self._scene.total

    def count(self, frame: Frame) -> tuple[Result, bool]:
        """The frame's result, and whether the network looked at it."""
        grey = frame.grey(_WORKING_SIDE)
        scale = max(grey.shape) / max(frame.size)
        is_due = self._last is None or frame.number - self._last[2] >= self._every
        # A camera's first frames are often dark, and nothing could be laid on them.
        pose = self._camera.follow(grey, search=False) if self._has_begun else None
        if not is_due and self._last and pose is not None and self._last[1] is not None:
            shift = at_full_size(np.linalg.inv(pose) @ self._last[1], scale, scale)
            middle = np.array([frame.size]) / 2
            if np.linalg.norm(moved(middle, shift) - middle) < _NEW_GROUND * min(frame.size):
                return self._carried(self._last[0], shift), False

        result = self._counter.count(frame.photo(), self._scene.floor)
        ids = np.full(len(result.detections), -1)
        if result.quality == "ok":
            self._has_begun = True
            pose = self._camera.follow(grey, search=True) if pose is None else pose
            self._lost = self._lost + 1 if pose is None else 0
            if self._lost >= _LOST_LOOKS:
                self._camera, self._lost, self.breaks = CameraTracker(), 0, self.breaks + 1
                self._scene.start_anew()
                pose = self._camera.follow(grey, search=False)
            if pose is not None:
                ids = self._scene.look(result.detections, at_full_size(pose, scale, scale), frame.size)
        self.ids = self._last_ids = ids[
            result.detections.scores >= result.detections.per_label(self._counter.thresholds)
        ]
        self._last = replace(result, detections=result.counted), pose, frame.number
        return self._last[0], True

    def _carried(self, result: Result, shift: Floats) -> Result:
        boxes = result.counted.with_corners(moved_boxes(result.counted.corners, shift))
        size = result.width, result.height
        in_sight = np.flatnonzero(((boxes.centres >= 0) & (boxes.centres < size)).all(axis=1))
        self.ids = self._last_ids[in_sight]
        return self._counter.recounted(result, boxes[in_sight].clipped(*size))


class Scene:
    """The distinct insects over many looks at one scene.

    Any one detection may be chance, and taking them all would count more the longer one looked. So an insect's scores
    are averaged over every look that had it in sight, and it counts if that mean reaches the threshold.
    """

    def __init__(self, thresholds: Mapping[str, float]) -> None:
        self._labels, self._thresholds = np.array(list(thresholds)), np.array(list(thresholds.values()))
        self._are_aphids = np.array(list(map(is_aphid, thresholds)))
        self.floor = _FLOOR_SHARE * float(self._thresholds.min())
        """The lowest score of the detections that `look` wants."""
        self._dtype = np.dtype(
            [("box", float, 4), ("votes", float, len(thresholds)), ("score", float)]
            + [(name, int) for name in ("looks", "misses", "seen", "id")]
        )
        self._insects, self._looks, self._past = np.zeros(0, self._dtype), 0, Tally[str]()
        self._next_id = 0

    @property
    def total(self) -> dict[str, int]:
        total = self._past + self._counted(self._insects)
        return {label: total[label] for label in self._labels.tolist()}

    def look(self, found: Boxes, pose: Floats, size: tuple[int, int]) -> Indices:
        """Gives each detection's insect, by a lasting number. `pose` takes the picture's pixels to the scene's."""
        self._looks += 1
        known = Boxes.of(moved_boxes(self._insects["box"], np.linalg.inv(pose)))
        insect, find = _associate(known, found)
        # Near the edge a miss says nothing, and a detection is of a part.
        missed = _well_inside(known, size)
        missed[insect] = False
        self._insects["looks"][missed] += 1
        self._insects["misses"][missed] += 1
        self._insects["score"][missed] += self.floor / 2

        new = np.setdiff1d(np.arange(len(found)), find)
        insect, find = np.append(insect, len(self._insects) + np.arange(len(new))), np.append(find, new)
        insects, seen = np.append(self._insects, np.zeros(len(new), self._dtype)), found[find]
        insects["id"][len(self._insects) :] = self._next_id + np.arange(len(new))
        self._next_id += len(new)
        ids: Indices = insects["id"][insect[np.argsort(find)]]
        insects["box"][insect] = moved_boxes(seen.corners, pose)
        insects["votes"][insect] += (seen.labels[:, None] == self._labels) * seen.scores[:, None]
        insects["score"][insect] += seen.scores
        insects["looks"][insect] += 1
        insects["misses"][insect], insects["seen"][insect] = 0, self._looks

        gone = insects["misses"] >= _FORGOTTEN_AFTER
        gone[gone] = ~self._counts(insects[gone])
        self._insects = insects[~gone]
        if len(self._insects) > MOST_INSECTS:
            self._forget(np.argsort(self._insects["seen"])[: len(self._insects) - MOST_INSECTS * 3 // 4])
        return ids

    def start_anew(self) -> None:
        """For when the camera's place is lost. What was counted stays counted."""
        self._forget(np.arange(len(self._insects)))

    def _forget(self, indices: Indices) -> None:
        self._past += self._counted(self._insects[indices])
        self._insects = np.delete(self._insects, indices)

    def _counts(self, insects: np.ndarray) -> np.ndarray:
        counts: np.ndarray = insects["score"] >= insects["looks"] * self._thresholds[self._elected(insects["votes"])]
        return counts

    def _counted(self, insects: np.ndarray) -> Tally[str]:
        return Tally(self._labels[self._elected(insects["votes"][self._counts(insects)])].tolist())

    def _elected(self, votes: Floats) -> Indices:
        """Each insect's label. The kinds of aphid stand together, so that doubt about its kind loses no aphid."""
        kinds = votes * self._are_aphids
        are_aphids = kinds.sum(axis=1) > (votes - kinds).max(axis=1)
        elected: Indices = np.where(are_aphids, kinds.argmax(axis=1), votes.argmax(axis=1))
        return elected


def _well_inside(boxes: Boxes, size: tuple[int, int]) -> np.ndarray:
    return np.asarray(((boxes.corners[:, :2] >= 0) & (boxes.corners[:, 2:] <= size)).all(axis=1))


def _associate(known: Boxes, found: Boxes) -> tuple[Indices, Indices]:
    """Greedy matching: nearest first, each known insect takes a detection of about its size within reach."""
    reach = _REACH * known.lengths[:, None]
    one, other = overlapping_pairs(np.hstack([known.centres - reach, known.centres + reach]), found.corners)
    distance = np.linalg.norm(known.centres[one] - found.centres[other], axis=1) / known.lengths[one]
    growth = np.abs(np.log(found.lengths[other] / known.lengths[one]))
    fits = np.flatnonzero((distance <= _REACH) & (growth <= np.log(_MOST_SIZE_CHANGE)))
    fits = fits[np.argsort((distance + growth)[fits], kind="stable")]
    takers: dict[int, int] = {}
    served = set()
    for insect, find in zip(one[fits].tolist(), other[fits].tolist(), strict=True):
        if insect not in served and find not in takers:
            takers[find] = insect
            served.add(insect)
    return np.array(list(takers.values()), np.intp), np.array(list(takers), np.intp)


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
            if flow := _optical_flow(keyframe, grey, np.linalg.inv(guess) @ keyframe.pose):
                pose = keyframe.pose @ np.linalg.inv(flow[0])
                is_stale, is_new_ground = flow[1] < _REPLACED_BELOW, distances.min() >= _NEW_KEYFRAME_FROM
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
        # The quality is against the best corner, which may be one glint, so it is set very low.
        corners = cv2.goodFeaturesToTrack(grey, _POINTS, 0.001, max(grey.shape) / 30, blockSize=7)
        points = np.asarray([] if corners is None else corners, np.float32).reshape(-1, 2)
        self._keyframes = [*self._keyframes[1 - MOST_KEYFRAMES :], _Keyframe(grey, pose, points)]

    def _distances(self, pose: Floats) -> Floats:
        grey = self._keyframes[-1].grey
        corners = np.column_stack([_corners(grey), np.ones(4)]).T
        shifts = np.linalg.inv(pose) @ np.array([keyframe.pose for keyframe in self._keyframes]) @ corners - corners
        distances: Floats = np.linalg.norm(shifts, axis=1).max(axis=1) / min(grey.shape)
        return distances


def _corners(grey: Pixels) -> Floats:
    return np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float64) * grey.shape[::-1]


def _optical_flow(keyframe: _Keyframe, grey: Pixels, guess: Floats) -> tuple[Floats, float] | None:
    """From the keyframe to the frame, and the share of inliers among the points in sight."""
    expected = moved(keyframe.points, guess).astype(np.float32)
    in_sight = ((expected > 0) & (expected < grey.shape[::-1])).all(axis=1)
    if in_sight.sum() < _FEWEST_POINTS:
        return None
    starts = keyframe.points[in_sight]
    # Optical flow takes brightness to stay as it was, and a camera changes its exposure.
    grey = np.asarray(
        cv2.convertScaleAbs(grey, alpha=_exposure_gain(keyframe.grey, starts, grey, expected[in_sight])), np.uint8
    )
    ends, found, _ = cv2.calcOpticalFlowPyrLK(
        keyframe.grey,
        grey,
        starts,
        expected[in_sight],
        winSize=(15, 15),
        maxLevel=3,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    followed = found[:, 0] > 0
    if followed.sum() < _FEWEST_POINTS:
        return None
    fitted, fits = cv2.estimateAffinePartial2D(starts[followed], ends[followed], ransacReprojThreshold=_RANSAC_PIXELS)
    fewest = max(_FEWEST_POINTS, _LEAST_INLIER_SHARE * len(starts))
    if fitted is None or fits.sum() < fewest or np.linalg.det(fitted[:, :2]) < 0.25:
        return None
    return np.vstack([fitted, (0, 0, 1)]), float(fits.sum() / len(starts))


def _exposure_gain(before: Pixels, starts: Floats, now: Pixels, ends: Floats) -> float:
    old, new = (grey[tuple(places.astype(int).T[::-1])].mean() for grey, places in ((before, starts), (now, ends)))
    return float(np.clip(old / max(new, 1), 0.5, 2))
