"""Keeping the labels that the photos do not mark, by letting the starting model mark them (pseudo-labelling).

That is not enough where the photos hold none of them, as leaves hold no trapped flies. So some crops are of rendered
leaves and boards, which the starting model marks too.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from greenfly.core.boxes import Boxes, Pixels
from greenfly.core.geometry import overlapping_pairs
from greenfly.core.model import Model
from greenfly.data.augment import vary_camera
from greenfly.data.crops import Crop
from greenfly.detect.multiscale import detect
from greenfly.detect.nms import above_thresholds
from greenfly.detect.runtime import Device
from greenfly.detect.tiles import Network
from greenfly.images.pyramid import Pyramid
from greenfly.images.sample import render_leaf

_CROPS_PER_RENDERED = 8
_LEAVES, _BOARDS, _SIDE = 6, 24, 256
_BOARD_INSECTS = 16
_FINER = 3  # Boards are drawn enlarged, and then reduced.


class Rehearsal:
    def __init__(self, start: Model, marked: Sequence[str], unsought: frozenset[str], seed: int) -> None:
        """Of the labels that are not `marked`, the `unsought` may be in the photos all the same."""
        self._unsought, self._rng = unsought, np.random.default_rng(seed)
        self._plan = replace(start.plan, scale=1, levels=1, any_camera=False, joins_seams=False)
        self._thresholds = start.calibration("fast").thresholds
        self._network = Network(Device().load_for_tiles(start.graph), start.plan.strides, start.network_labels)
        leaves = [render_leaf(_SIDE, _SIDE, 12, (8 + 3 * n, 14 + 4 * n), n)[0] for n in range(_LEAVES)]
        self._rendered = []
        for pixels in (*leaves, *(_render_board(self._rng) for _ in range(_BOARDS))):
            found = self._finds(pixels)
            # What the photos do mark is for them alone to teach.
            if len(kept := found[np.isin(found.labels, marked, invert=True)]) > len(found) / 2:
                self._rendered.append(Crop(pixels, kept, frozenset(start.network_labels), 1))

    def __call__(self, crops: Sequence[Crop]) -> list[Crop]:
        """As many crops, of the same size."""
        side = len(crops[0].pixels)
        count = self._rng.binomial(len(crops) - 1, 1 / _CROPS_PER_RENDERED) if self._rendered and side <= _SIDE else 0
        return [*self._completed(crops[count:]), *(self._rendered_crop(side) for _ in range(count))]

    def _completed(self, crops: Sequence[Crop]) -> Sequence[Crop]:
        if not self._unsought:
            return crops
        # One tall picture costs far less than each crop by itself.
        found, side = self._finds(np.concatenate([crop.pixels for crop in crops])), len(crops[0].pixels)
        found = found[np.isin(found.labels, list(self._unsought))]
        completed = []
        for row, crop in enumerate(crops):
            own = _within(found, 0, row * side, side)
            free = np.setdiff1d(np.arange(len(own)), overlapping_pairs(own.corners, crop.boxes.corners)[0])
            boxes = Boxes.join([crop.boxes, own[free]])
            completed.append(crop._replace(boxes=boxes, unsought=crop.unsought | self._unsought))
        return completed

    def _rendered_crop(self, side: int) -> Crop:
        whole = self._rendered[self._rng.integers(len(self._rendered))]
        left, top = self._rng.integers(_SIDE - side + 1, size=2)
        pixels = vary_camera(whole.pixels[top : top + side, left : left + side].copy(), self._rng, 5)
        return whole._replace(pixels=pixels, boxes=_within(whole.boxes, left, top, side))

    def _finds(self, pixels: Pixels) -> Boxes:
        found = detect(Pyramid(pixels), self._network, self._plan, min(self._thresholds.values()))
        return above_thresholds(found, self._thresholds)


def _within(boxes: Boxes, left: int, top: int, side: int) -> Boxes:
    """Those centred in a square, in its own pixels."""
    moved = boxes.with_corners(boxes.corners - np.array([left, top, left, top]))
    return moved[np.asarray(((moved.centres >= 0) & (moved.centres < side)).all(axis=1))]


def _render_board(rng: np.random.Generator) -> Pixels:
    """A yellow card with dark flies of many sizes, lying anyhow."""
    side, yellow = _SIDE * _FINER, rng.uniform((205, 175, 0), (250, 230, 80)) * rng.uniform(0.7, 1)
    canvas = np.full((side, side, 3), yellow, np.uint8)
    for _ in range(_BOARD_INSECTS):
        centre, length = rng.uniform(0, side, 2), _FINER * 8 * 5 ** rng.random()
        heading, dark = rng.uniform(0, 2 * np.pi), rng.uniform(0.1, 0.9) * rng.uniform((70, 45, 5), (120, 80, 35))
        pale, spread = 0.7 * yellow + 0.3 * dark, rng.uniform(0.2, 1.3, 2) * (-1, 1)
        # Each is an ellipse: its turn from the heading, its distance from the centre, its half axes, and its colour.
        wings = [(np.pi + turn, 0.35, 0.35, 0.13, pale) for turn in spread]
        legs = [(rng.uniform(0, 2 * np.pi), 0.3, rng.uniform(0.1, 0.3), 0.012, dark) for _ in range(6)]
        abdomen = (np.pi, 0.2, 0.28, rng.uniform(0.07, 0.16), dark)
        thorax, head = (0, 0.08, 0.17, 0.14, dark), (0, 0.3, 0.08, 0.1, dark)
        for turn, distance, long, short, colour in (*wings, *legs, abdomen, thorax, head):
            place = centre + length * distance * np.array([np.cos(heading + turn), np.sin(heading + turn)])
            shape = (place.tolist(), (2 * length * long, 2 * length * short), float(np.degrees(heading + turn)))
            cv2.ellipse(canvas, shape, colour.tolist(), cv2.FILLED)
    blurred = cv2.GaussianBlur(canvas, (0, 0), _FINER * rng.uniform(0.4, 1.1))
    reduced = cv2.resize(blurred, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    return np.asarray((reduced + rng.normal(0, 2, (_SIDE, _SIDE, 1))).clip(0, 255), np.uint8)
