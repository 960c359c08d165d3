"""How much of the ground that a camera passed was never seen well enough to count."""

import cv2
import numpy as np

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.images.keypoints import moved

_CELLS = 16  # Along the first frame's long side.
_ONE_PLACE = (_CELLS + 2) ** 2
_MOST_CELLS = 200_000
_GRID = (np.mgrid[: 3 * _CELLS // 2, : 3 * _CELLS // 2].reshape(2, -1).T + 0.5) / (3 * _CELLS // 2)
_SMEARED = 0.5  # On training photos after H.264, sharp frames stay under 0.45, and 5 px of blur gives 0.7 or more.
_FEWEST_INSECTS, _MOST_INSECTS = 6, 40
_WINDOW = np.mgrid[-0.75:0.75:13j, -0.75:0.75:13j].reshape(2, -1)  # In body lengths.
_WINDOWS = np.hstack([_WINDOW, np.array([[1, -1], [1, 1]]) @ _WINDOW / np.sqrt(2)])


def is_smeared(pixels: Pixels, insects: Boxes) -> bool | None:
    """Whether the insects have far less detail in one direction than across it. None if they are too few to tell.

    A frame can lose a third of its insects so, and still pass as usable.
    """
    if len(insects) < _FEWEST_INSECTS:
        return None
    insects = insects[:: len(insects) // _MOST_INSECTS + 1]
    x, y = (insects.centres[:, axis, None] + insects.lengths[:, None] * _WINDOWS[axis] for axis in (0, 1))
    sampled = cv2.remap(pixels, x.astype(np.float32), y.astype(np.float32), cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
    patches = sampled[..., 1].astype(np.float32).reshape(-1, 2, 13, 13)
    one, other = (np.log((np.diff(patches, 2, axis) ** 2).mean(axis=(2, 3)) + 0.5) for axis in (2, 3))
    doubt = 1.25 * np.std(one - other, axis=0) / np.sqrt(len(insects))  # A few may lie the same way by chance.
    return bool((np.abs(np.median(one - other, axis=0)) - doubt).max() > _SMEARED)


class Coverage:
    def __init__(self) -> None:
        self._passed: set[complex] = set()
        self._seen: set[complex] = set()
        self._smeared: set[complex] = set()
        self._past_passed = self._past_seen = self._frames = self._adrift = self._lost = 0

    @property
    def unseen(self) -> float:
        """Frames that could not be placed are taken to have passed as much ground as the others."""
        seen = (self._past_seen + self._clear()) / max(self._past_passed + len(self._passed), 1)
        return 1 - seen * (1 - (self._lost + self._adrift) / max(self._frames, 1))

    def add(self, pose: Floats, shape: tuple[int, ...], is_usable: bool, is_smeared: bool) -> None:
        """A picture of `shape`, whose pixels `pose` takes to the scene's."""
        if len(self._passed) > _MOST_CELLS:
            self.start_anew()
        places = np.floor(moved(_GRID * shape[::-1], pose) * _CELLS / max(shape))
        cells = set((places[:, 0] + 1j * places[:, 1]).tolist())
        self._passed |= cells
        if is_usable:
            (self._smeared if is_smeared else self._seen).update(cells)

    def note(self, number: int, is_placed: bool) -> None:
        self._frames = number + 1
        self._adrift += not is_placed

    def bridge(self, most: int | None = None) -> None:
        """The frames adrift showed known ground: all of them, or only `most`, and the rest are lost."""
        self._lost += 0 if most is None else max(self._adrift - most, 0)
        self._adrift = 0

    def start_anew(self) -> None:
        self._past_passed += len(self._passed)
        self._past_seen += self._clear()
        self._passed, self._seen, self._smeared = set(), set(), set()

    def _clear(self) -> int:
        """A camera that stays put smears nothing: its insects merely lie the same way."""
        return len(self._seen if len(self._passed) > _ONE_PLACE else self._seen | self._smeared)
