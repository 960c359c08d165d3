"""How an insect and the ground about it look, which tells a miss from a leaf that has moved or gone."""

from typing import NamedTuple

import cv2
import numpy as np

from greenfly.core.boxes import Floats, Pixels
from greenfly.images.keypoints import moved

_AXIS = np.linspace(-2.2, 2.2, 11)  # In body lengths.
_AROUND = [(x, y) for x in _AXIS for y in _AXIS if 1 < np.hypot(x, y) < 2.5]
_BODY = [(x, y) for x in np.linspace(-0.5, 0.5, 5) for y in np.linspace(-0.5, 0.5, 5)]
_OFFSETS = np.array(_BODY + _AROUND, np.float32)
SAMPLES = len(_OFFSETS)

_SHORTEST = 5  # Pixels of the halved picture. Smaller insects get as much ground as this.
_LEVEL, _GAIN = 128, 500
_NOISE = 5
_ROWS = 30_000  # OpenCV remaps no more at once.


class Change(NamedTuple):
    """For each pair of patches: 0 where they are the same, and about 0.6 where they have nothing in common."""

    body: Floats
    ground: Floats


class Surroundings:
    """One look's detail, free of its lighting, to be sampled at places in the scene."""

    def __init__(self, grey: Pixels, pose: Floats) -> None:
        """`pose` takes `grey`'s pixels to the scene's."""
        fine = cv2.GaussianBlur(cv2.pyrDown(grey).astype(np.float32), (3, 3), 0) + 8
        self._detail = cv2.divide(fine, cv2.blur(fine, (9, 9)), scale=_GAIN) + (_LEVEL - _GAIN)
        self._from_scene = np.diag([0.5, 0.5, 1]) @ np.linalg.inv(pose)
        self._shortest: float = _SHORTEST / np.sqrt(np.linalg.det(self._from_scene))

    def span(self, lengths: Floats) -> Floats:
        return lengths.clip(min=self._shortest)

    def places(self, centres: Floats) -> Floats:
        """From the scene to the picture."""
        return moved(centres, self._from_scene)

    def at(self, centres: Floats, spans: Floats) -> Pixels:
        """Patches (N, SAMPLES), with 0 where they lie outside the picture."""
        offsets = _OFFSETS @ self._from_scene[:2, :2].T.astype(np.float32)
        middles, spans = self.places(centres).astype(np.float32), spans.astype(np.float32)
        patches = np.zeros((len(centres), SAMPLES), np.uint8)
        for start in range(0, len(centres), _ROWS):
            rows = slice(start, start + _ROWS)
            x, y = (middles[rows, axis, None] + spans[rows, None] * offsets[:, axis] for axis in (0, 1))
            values = cv2.remap(self._detail, x, y, cv2.INTER_LINEAR, borderValue=-1e6)
            patches[rows] = values.clip(1, 255) * (values > -_GAIN)
        return patches


def change(before: Pixels, now: Pixels) -> Change:
    """Every sample has the same say, so that a few neighbours that walk do not outweigh a faint leaf."""
    shared = (before > 0) & (now > 0)
    old, new = before.astype(np.float32) - _LEVEL, now.astype(np.float32) - _LEVEL
    shares = shared * np.abs(old - new) / (np.abs(old) + np.abs(new) + _NOISE)
    parts = slice(len(_BODY)), slice(len(_BODY), None)
    return Change(*(shares[:, part].sum(axis=1) / np.maximum(shared[:, part].sum(axis=1), 1) for part in parts))
