"""Holding a signal back until the nozzles reach the ground that its frame shows."""

import math
import threading
import time
from bisect import bisect_right
from collections.abc import Iterable

import numpy as np

from greenfly.field.nozzle import Boom, Signal, State

SLOWEST, FASTEST = 0.02, 30.0
"""Metres a second. Less is a sensor's noise at a standstill, and more is its fault."""
SPEED_LASTS = 2.0
"""Seconds. Over a longer time without a speed, the way that was driven is unknown."""

_LONGEST_WAIT = 300.0


class DelayLine:
    """It adds up the way driven, so a change of speed also moves the signals that are already waiting.

    A signal answers for the ground that the camera passed between its frame and its expiry. Times are on any one clock.
    """

    def __init__(self, source: str, boom: Boom) -> None:
        self._source, self._boom, self._speed = source, boom, 0.0
        self._times: list[float] = []
        self._metres: list[float] = []
        self._waiting: list[tuple[float, Signal]] = []
        self._last: Signal | None = None

    def add(self, signal: Signal, captured: float) -> None:
        self._waiting.append((captured, signal))

    def due(self, now: float, speed: float | None) -> Signal:
        """For the ground under the nozzles."""
        cause = self._drive(now, speed)
        del self._waiting[: bisect_right(self._waiting, now - _LONGEST_WAIT, key=lambda each: each[0])]
        ground = self._metres[-1] - self._boom.distance if self._metres else -math.inf
        if cause or ground < self._metres[0]:
            return self._blind(cause or "unseen")
        passed_at = float(np.interp(ground, self._metres, self._times))
        self._forget(bisect_right(self._metres, ground) - 1)
        reached = [each for each in self._waiting if each[0] <= passed_at]
        self._waiting = reached[-1:] + [each for each in self._waiting if each[0] > passed_at]
        if not reached or passed_at >= reached[-1][0] + self._boom.expiry:
            return self._blind("unseen")
        captured, signal = reached[-1]
        end = captured + self._boom.expiry
        left = (float(np.interp(end, self._times, self._metres)) - ground) / self._speed + max(end - now, 0)
        # Two frames may be reached between two calls, and the first one's aphids must not be passed over.
        new = [own for at, own in reached if own is not self._last and passed_at < at + self._boom.expiry]
        strips: tuple[State, ...] = tuple(
            "spray" if state == "off" and any(own.strips[strip] == "spray" for own in new) else state
            for strip, state in enumerate(signal.strips)
        )
        self._last = signal
        return signal._replace(expires=time.time() + min(left, self._boom.expiry), delay=now - captured, strips=strips)

    def _drive(self, now: float, speed: float | None) -> str | None:
        """Why no signal can be due, if so."""
        if speed is None or not -SLOWEST < speed <= FASTEST:
            self._forget(len(self._times))
            return "reversing" if speed is not None and -FASTEST <= speed < 0 else "no speed"
        speed = max(float(speed), 0.0)
        if self._times and not 0 <= now - self._times[-1] <= SPEED_LASTS:
            self._forget(len(self._times))
            self._waiting = [each for each in self._waiting if each[0] <= now]  # The clock may have been put back.
        driven = self._metres[-1] + (self._speed + speed) / 2 * (now - self._times[-1]) if self._times else 0.0
        self._times.append(now)
        self._metres.append(driven)
        self._speed = speed
        self._forget(bisect_right(self._times, now - _LONGEST_WAIT))
        return None if speed >= SLOWEST else "stopped"

    def _forget(self, count: int) -> None:
        del self._times[:count], self._metres[:count]

    def _blind(self, cause: str) -> Signal:
        # A nozzle that stands still passes no ground, and would drench one spot.
        state: State = "off" if cause == "stopped" else "unknown"
        now = time.time()
        return Signal(self._source, None, None, now, now + self._boom.expiry, 0.0, (state,) * self._boom.strips, cause)


class SpeedLines:
    """The newest speed that another program wrote, one a line. None once that is old, or if it is no number."""

    def __init__(self, lines: Iterable[bytes]) -> None:
        self._newest: tuple[float | None, float] = None, 0.0
        threading.Thread(target=self._read, args=(lines,), daemon=True).start()

    def __call__(self) -> float | None:
        speed, read_at = self._newest
        return speed if time.monotonic() - read_at <= SPEED_LASTS else None

    def _read(self, lines: Iterable[bytes]) -> None:
        for line in lines:
            try:
                self._newest = float(line), time.monotonic()
            except ValueError:
                self._newest = None, 0.0
        self._newest = None, 0.0
