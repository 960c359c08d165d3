"""Insects as shades: how much light each pixel lets through. No training photo has a labelled aphid in water."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from paste import Cutout

from greenfly.core.boxes import Floats

_SIDE = 128


class Shade(NamedTuple):
    light: Floats
    """A square, from 0 to 1, with the insect in its middle."""
    size: Floats
    """The width and height of the insect's box, against the square's side."""


def winged_aphid(rng: np.random.Generator) -> Shade:
    """A dark head and thorax, a softer abdomen, long thin legs and feelers, and wings that are all but clear."""
    heading = rng.uniform(0, math.tau)
    light = np.full((_SIDE, _SIDE), 255, np.uint8)

    def towards(start: Floats, turn: float, reach: float) -> Floats:
        return start + reach * np.array([math.cos(heading + turn), math.sin(heading + turn)])

    def oval(centre: Floats, turn: float, axes: Sequence[float], tone: float, line: int = -1) -> None:
        shape = (centre.tolist(), (2 * axes[0], 2 * axes[1]), math.degrees(heading + turn))
        cv2.ellipse(light, shape, (255 * tone,), line, cv2.LINE_AA)

    middle = np.full(2, _SIDE / 2)
    thorax, head = towards(middle, 0, 7), towards(middle, 0, 18)
    wings, veins, limbs, dark = rng.uniform((0.72, 0.6, 0.25, 0.0), (1, 1, 0.92, 0.15))
    for side in (-1, 1):
        turn = side * rng.uniform(1.3, 3.1)
        wing = towards(thorax, turn, 27), turn, (26, rng.uniform(4, 10))
        oval(*wing, wings)
        oval(*wing, min(veins, wings), 1)
        for start, turn in ((head, 0.9), (thorax, 0.9), (thorax, 1.7), (middle, 2.4)):
            turn = side * (turn + rng.normal(0, 0.35))
            knee = towards(start, turn, rng.uniform(10, 22))
            joints = np.array([start, knee, towards(knee, turn + rng.normal(0, 0.7), rng.uniform(5, 26))], np.int32)
            cv2.polylines(light, [joints], False, (255 * limbs,), int(rng.integers(1, 3)), cv2.LINE_AA)
    bend = math.pi + rng.normal(0, 0.15)
    oval(towards(middle, bend, 9), bend, rng.uniform((9, 4), (18, 11)), dark + rng.uniform(0, 0.8) ** 3)
    oval(thorax, 0, rng.uniform((8, 5), (11, 9)), dark)
    oval(head, 0, (4, 4.5), dark)
    along = np.array([math.cos(heading), math.sin(heading)])
    return Shade(light / np.float32(255), np.hypot(54 * along, 30 * along[::-1]) / _SIDE)


def shade_of(cutout: Cutout, slimmed: bool) -> Shade:
    """An insect from a board, with the board divided out. Afloat, wings all but vanish, which slims it."""
    grey = cutout.pixels[..., :2].mean(axis=2, dtype=np.float32)  # Yellow holds no blue.
    side, sizes = len(grey), cutout.box.sizes[0]
    steps = np.arange(side, dtype=np.float32) + 0.5 - side / 2
    inside = (4 * (1.15 - np.hypot(2 * steps / sizes[0], 2 * steps[:, None] / sizes[1]))).clip(0, 1)
    light = (1 + inside * (grey / max(np.quantile(grey, 0.7), 1) - 1)).clip(0, 1).astype(np.float32)
    squeeze = np.where((np.arange(2) == sizes.argmin()) & slimmed, 0.6, 1)
    matrix = np.column_stack([np.diag(squeeze), side / 2 * (1 - squeeze)])
    return Shade(cv2.warpAffine(light, matrix, (side, side), borderValue=(1,)), sizes * squeeze / side)
