"""How much of the ground that a camera passed was never seen well enough to count."""

import numpy as np

from greenfly.core.boxes import Floats
from greenfly.images.keypoints import moved

_CELLS = 16  # Along the first frame's long side.
_MOST_CELLS = 200_000
_GRID = (np.mgrid[: 3 * _CELLS // 2, : 3 * _CELLS // 2].reshape(2, -1).T + 0.5) / (3 * _CELLS // 2)


class Coverage:
    def __init__(self) -> None:
        self._passed: set[complex] = set()
        self._seen: set[complex] = set()
        self._past_passed = self._past_seen = self._frames = self._adrift = self._lost = 0

    @property
    def unseen(self) -> float:
        """Frames that could not be placed are taken to have passed as much ground as the others."""
        seen = (self._past_seen + len(self._seen)) / max(self._past_passed + len(self._passed), 1)
        return 1 - seen * (1 - (self._lost + self._adrift) / max(self._frames, 1))

    def add(self, pose: Floats, shape: tuple[int, ...], is_seen: bool) -> None:
        """A picture of `shape`, whose pixels `pose` takes to the scene's."""
        if len(self._passed) > _MOST_CELLS:
            self.start_anew()
        places = np.floor(moved(_GRID * shape[::-1], pose) * _CELLS / max(shape))
        cells = set((places[:, 0] + 1j * places[:, 1]).tolist())
        self._passed |= cells
        if is_seen:
            self._seen |= cells

    def note(self, number: int, is_placed: bool) -> None:
        self._frames = number + 1
        self._adrift += not is_placed

    def bridge(self, most: int | None = None) -> None:
        """The frames adrift showed known ground: all of them, or only `most`, and the rest are lost."""
        self._lost += 0 if most is None else max(self._adrift - most, 0)
        self._adrift = 0

    def start_anew(self) -> None:
        self._past_passed += len(self._passed)
        self._past_seen += len(self._seen)
        self._passed, self._seen = set(), set()
