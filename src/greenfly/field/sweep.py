"""One camera's frames: the network looks at some, and the camera's motion carries its boxes through the rest."""

from dataclasses import replace

import numpy as np

from greenfly.core.boxes import Floats
from greenfly.core.result import Result
from greenfly.detect.counter import Counter
from greenfly.field.alignment import at_full_size, moved, moved_boxes
from greenfly.field.motion import WORKING_SIDE, Motion
from greenfly.field.scene import Scene
from greenfly.field.video.frames import Frame

_NEW_GROUND = 0.12  # Of the frame's short side. After such a move the network looks again.
_COMPRESSION = 0.94  # What video leaves of a photo's scores, measured on pans across training photos.
_LOST_LOOKS = 3  # A jolt blurs a few frames, after which the old ground may be found again.


class Sweep:
    def __init__(self, counter: Counter, every: int) -> None:
        """The network looks at every `every`th frame at least."""
        self._counter, self._every = counter, every
        thresholds = {label: _COMPRESSION * score for label, score in counter.model.thresholds.items()}
        self._motion, self._scene = Motion(), Scene(thresholds)
        self._last: tuple[Result, Floats | None, int] | None = None
        self._lost, self._has_begun = 0, False
        self.breaks = 0
        """How often the camera's place was lost, after which insects may be counted again."""

    @property
    def total(self) -> dict[str, int]:
        return self._scene.total

    def count(self, frame: Frame) -> tuple[Result, bool]:
        """The frame's result, and whether the network looked at it."""
        grey = frame.grey(WORKING_SIDE)
        scale = max(grey.shape) / max(frame.size)
        is_due = self._last is None or frame.number - self._last[2] >= self._every
        # A camera's first frames are often dark, and nothing could be laid on them.
        pose = self._motion.follow(grey, search=False) if self._has_begun else None
        if not is_due and self._last and pose is not None and self._last[1] is not None:
            shift = at_full_size(np.linalg.inv(pose) @ self._last[1], scale, scale)
            middle = np.array([frame.size]) / 2
            if np.linalg.norm(moved(middle, shift) - middle) < _NEW_GROUND * min(frame.size):
                return self._carried(self._last[0], shift), False

        result = self._counter.count(frame.photo(), self._scene.floor)
        if result.quality == "ok":
            self._has_begun = True
            pose = self._motion.follow(grey, search=True) if pose is None else pose
            self._lost = self._lost + 1 if pose is None else 0
            if self._lost >= _LOST_LOOKS:
                self._motion, self._lost, self.breaks = Motion(), 0, self.breaks + 1
                self._scene.start_anew()
                pose = self._motion.follow(grey, search=False)
            if pose is not None:
                self._scene.look(result.detections, at_full_size(pose, scale, scale), frame.size)
        self._last = replace(result, detections=result.counted), pose, frame.number
        return self._last[0], True

    def _carried(self, result: Result, shift: Floats) -> Result:
        boxes = result.counted.with_corners(moved_boxes(result.counted.corners, shift))
        size = result.width, result.height
        in_sight = np.flatnonzero(((boxes.centres >= 0) & (boxes.centres < size)).all(axis=1))
        return self._counter.recounted(result, boxes[in_sight].clipped(*size))
