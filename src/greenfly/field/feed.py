"""Frames that a robot's own program pushes in, counted as `watch` counts a camera's."""

import math
import time
from collections.abc import Callable
from typing import Literal, NamedTuple

import cv2
import numpy as np

from greenfly.core.boxes import Indices, Pixels
from greenfly.core.result import Result
from greenfly.detect.counter import Counter
from greenfly.errors import GreenflyError
from greenfly.field.nozzle import Boom, Signal
from greenfly.field.signals import Signaller
from greenfly.field.video import Frame
from greenfly.field.watch import EVERY, Follower, Summary
from greenfly.images.read import read_photo

_NAME = "feed"
_OTHER_CLOCK = 60.0  # A first frame that is older by its time was stamped by another clock.
_EARLY = 0.05  # Two computers' clocks agree no better.


class Seen(NamedTuple):
    result: Result
    ids: Indices
    """For each of `result.counted`, a number that stays with that insect; -1 where it cannot be followed."""
    total: dict[str, int | None]
    """Of distinct insects so far, or None for each label while that is unknown."""
    signal: Signal | None
    """None without a boom."""


class Feed:
    """One camera's frames, from one thread. `clock` is the one that their times are on, or None for a recording."""

    def __init__(
        self,
        counter: Counter,
        boom: Boom | None = None,
        *,
        colours: Literal["rgb", "bgr"],
        clock: Callable[[], float] | None = time.time,
    ) -> None:
        if colours not in ("rgb", "bgr"):
            raise GreenflyError(f'colours is "rgb", or "bgr" for frames from OpenCV, and not {colours!r}.')
        if boom:
            boom.check_labels(counter.labels)
        self.summary = Summary(_NAME, "live" if clock else "file", dict.fromkeys(counter.labels, 0))
        self._follower = Follower(counter, self.summary, 1 if boom else EVERY)
        self._signaller = Signaller(_NAME, boom, is_replay=clock is None) if boom else None
        self._is_bgr, self._clock = colours == "bgr", clock if boom else None
        self._first, self._latest = 0.0, -math.inf

    def push(self, pixels: Pixels, taken: float, speed: float | None = None) -> Seen:
        """`taken` is in seconds. `speed`, in metres a second, is for a boom with a `distance`."""
        if not isinstance(pixels, np.ndarray) or pixels.shape[2:] != (3,):
            given = pixels.shape if isinstance(pixels, np.ndarray) else type(pixels).__name__
            raise GreenflyError(f"A frame is an array of (height, width, 3), not {given}. Check what the camera gave.")
        taken = float(taken)
        arrived, photo = time.time() - self._age(taken), read_photo(pixels)
        if self._is_bgr:
            photo = read_photo(np.asarray(cv2.cvtColor(photo.pixels, cv2.COLOR_BGR2RGB), np.uint8))
        self._first, self._latest = self._first if self.summary.frames else taken, taken
        seen = self._follower.count(Frame.of(photo, self.summary.frames, taken - self._first, arrived))
        signal = self._signaller.of_frame(seen, speed) if self._signaller else None
        return Seen(seen.result, seen.ids, dict(self.summary.to_record()["total"]), signal)

    def poll(self, speed: float | None = None) -> Signal | None:
        """For the time between frames: a new signal if one is due, as when the camera has stalled."""
        return self._signaller.between_frames(speed) if self._signaller else None

    def _age(self, taken: float) -> float:
        if not self._latest <= taken < math.inf or taken == -math.inf:
            raise GreenflyError(
                f"A frame's time is {taken}, and must be a number that never goes back. Push frames in their order, "
                "and stamp them by a clock that is never set, with clock=time.monotonic."
            )
        age = self._clock() - taken if self._clock else 0.0
        if age < -_EARLY or (age > _OTHER_CLOCK and not self.summary.frames):
            raise GreenflyError(
                f"A frame's time is {abs(age):,.2f} s {'ahead of' if age < 0 else 'behind'} the clock, so its age is "
                "unknown. Give seconds, and their clock, such as clock=time.monotonic, or clock=None for a recording."
            )
        return max(age, 0.0)
