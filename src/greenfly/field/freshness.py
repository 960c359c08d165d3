"""How old a stream's frame is when the decoder gives it up, which may be long after it was sent."""

import math
import time
from collections import deque

LAG_SECONDS = 0.25
LAG_PATIENCE = 10.0

_CATCH_UP = 10  # So a reader that waits for a tenth of its time is taken to keep up.
_CLOCK_DRIFT = 0.001
_MOST_HELD = 17  # By any decoder, to put frames in order.


class Freshness:
    """Each bound errs towards old, as a frame that passes for fresh sprays the wrong ground.

    FFmpeg holds a frame until the next begins or the line times out, so it dates from when the wait for it began.
    What comes without waiting was in a queue, and is hardly newer than what came before it. And where frames have the
    camera's own times, one that took longer to come than the quickest did is older by the difference.
    """

    def __init__(self) -> None:
        self._last_packet = self._on_time = time.monotonic()
        self._since = deque([self._last_packet], _MOST_HELD)
        self._offset, self._camera_time = math.inf, 0.0

    def note_packet(self, waited: float) -> None:
        self._since.append(min(self._last_packet, self._since[-1] + _CATCH_UP * waited))
        self._last_packet = time.monotonic()

    def restart(self) -> None:
        """For when the camera's times begin anew."""
        self._offset = math.inf

    def age(self, camera_time: float | None, held: int) -> float:
        """Of the frame just decoded, by a decoder that keeps `held` frames back."""
        now = time.monotonic()
        age = now - self._since[max(-1 - held, -len(self._since))]
        behind = self._last_packet - self._since[-1]
        if camera_time is not None:
            drifted = self._offset + _CLOCK_DRIFT * (camera_time - self._camera_time)
            self._offset, self._camera_time = min(drifted, now - camera_time), camera_time
            behind = now - camera_time - self._offset
            age = max(age, behind)
        elif len(self._since) > 1:  # A slow camera is not a late one.
            behind -= self._since[-1] - self._since[-2]
        if behind < LAG_SECONDS:
            self._on_time = now
        return age

    @property
    def stays_behind(self) -> bool:
        """Then only a new connection empties the queue."""
        return self._last_packet - self._on_time > LAG_PATIENCE
