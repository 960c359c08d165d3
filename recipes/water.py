"""Insects afloat in a pan. On boards a small dark speck is mostly dirt, which must not be learned for clear water."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import simplejpeg
from alates import Shade, shade_of, winged_aphid
from paste import Cutout

from greenfly.core.boxes import Boxes, Floats, Pixels

APHID_LENGTHS, FLY_LENGTHS = (5, 40), (38, 72)
# A fly this small cannot be told from a winged aphid, and lends the drawn ones a real insect's look.
_STANDS_IN_BELOW = 26


class Water:
    """Replaces a crop with rendered water. Its aphids are drawn, and its flies are real ones from the boards."""

    def __init__(self, from_boards: Sequence[Cutout]) -> None:
        rng, real = np.random.default_rng(0), [cutout for cutout in from_boards if cutout.box.labels[0]]
        self._drawn = [winged_aphid(rng) for _ in range(2_000)]
        self._flies, self._slim = ([shade_of(cutout, slimmed) for cutout in real] for slimmed in (False, True))

    def __call__(self, pixels: Pixels, _: Boxes, rng: np.random.Generator) -> Boxes:
        side = len(pixels)
        light, boxes = np.ones((side, side), np.float32), Boxes.of()
        typical = math.exp(rng.uniform(*np.log(APHID_LENGTHS), 2).min())
        for number in range(rng.integers(min(side**2 / typical**2 * rng.choice([0.06, 0.5]), side / 1.8) + 2)):
            length, label = max(typical * math.exp(rng.normal(0, 0.15)), APHID_LENGTHS[0]), "aphid"
            stock = self._slim if length < _STANDS_IN_BELOW and rng.random() < 0.4 else self._drawn
            if number == 0 and rng.random() < 0.3:
                stock, length, label = self._flies, rng.uniform(*FLY_LENGTHS), "insect"
            centre = rng.integers(side, size=2)
            if (np.abs(boxes.centres - centre) > 0.3 * (boxes.sizes + length)).any(axis=1).all():
                corners = _stamp(light, stock[rng.integers(len(stock))], centre, length)
                boxes = Boxes.join([boxes, Boxes.of(corners, label)])
        light = (light * _floor_shadows(light, rng) * _litter(side, rng)) ** np.float32(rng.uniform(0.55, 1.8))
        light = cv2.GaussianBlur(light, (0, 0), rng.uniform(0.3, 0.7 + typical / 24))
        body = rng.uniform(3, 70) * rng.uniform((0.9, 0.8, 0.4), (1.3, 1, 1.3))
        pixels[:] = _as_by_a_phone(body + (_water(side, rng) - body) * light[..., None], rng)
        return boxes


def _stamp(light: Floats, shade: Shade, centre: Floats, length: float) -> Floats:
    """Darken `light` in place, and give the insect's corners."""
    side = round(length / shade.size.max())
    left, top = centre - side // 2
    ground = light[max(top, 0) : top + side, max(left, 0) : left + side]
    small = cv2.resize(shade.light, (side, side), interpolation=cv2.INTER_AREA)
    ground *= small[max(-top, 0) :, max(-left, 0) :][: ground.shape[0], : ground.shape[1]]
    return np.tile((left, top), 2) + side * (0.5 + np.concatenate([-shade.size, shade.size]) / 2)


def _floor_shadows(light: Floats, rng: np.random.Generator) -> Floats:
    shadows = cv2.GaussianBlur(np.roll(light, rng.integers(-40, 41, 2), (0, 1)), (0, 0), rng.uniform(1.5, 4))
    return 1 + (shadows - 1) * np.float32(max(rng.uniform(-0.3, 0.55), 0))


def _litter(side: int, rng: np.random.Generator) -> Floats:
    """What is no insect: smudges on the pan's floor, and loose legs, grains and glints on the surface."""
    layer = np.full((side, side), 200, np.uint8)
    smudges, legs, grains = (rng.integers(side, size=(rng.integers(most), 2)) for most in (8, 12, 8))
    for point in smudges:
        cv2.circle(layer, point.tolist(), int(rng.integers(1, 7)), (int(rng.integers(160, 200)),), -1)
    layer = cv2.GaussianBlur(layer, (0, 0), 2.5)
    for point in legs:
        end = point + rng.integers(-7, 8, 2)
        cv2.line(layer, point.tolist(), end.tolist(), (int(rng.integers(150, 230)),), 1, cv2.LINE_AA)
    for point in grains:
        cv2.circle(layer, point.tolist(), int(rng.integers(2)), (int(rng.integers(110, 240)),), -1)
    return layer / np.float32(200)


def _water(side: int, rng: np.random.Generator) -> Floats:
    """Bright yellow to dull green or grey, with an edge of shadow or plastic, clouds and the camera's grain."""
    colours = rng.uniform((0.72, 1, -0.25), (1.15, 1, 0.85), (2, 3)).clip(min=0)
    colours *= rng.uniform(110, 240) * np.array([[1], [rng.uniform(0.6, 1)]])
    y, x = np.indices((side, side), np.float32) - rng.uniform(0, side, (2, 1, 1))
    turn = rng.uniform(0, math.tau)
    beyond = 0.5 + 0.5 * np.tanh((x * math.cos(turn) + y * math.sin(turn)) / math.exp(rng.uniform(0, 5)))
    light = np.ones((side, side), np.float32)
    for size, strength in ((24, 0.06), (6, 0.035), (2, 0.02), (1, 0.015)):
        noise = rng.standard_normal((side // size + 1,) * 2, np.float32)
        light += rng.uniform(0, strength) * cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC)
    return light[..., None] * (colours[0] + beyond[..., None] * (colours[1] - colours[0]))


def _as_by_a_phone(scene: Floats, rng: np.random.Generator) -> Pixels:
    """Sharpened, and with JPEG's coarse colour, which turns a small dark body on yellow blue."""
    scene = scene.astype(np.float32)
    scene += (scene - cv2.GaussianBlur(scene, (0, 0), rng.uniform(0.7, 1.8))) * np.float32(rng.uniform(0, 2))
    packed = simplejpeg.encode_jpeg(scene.clip(0, 255).astype(np.uint8), int(rng.integers(70, 98)), "RGB", "420")
    return simplejpeg.decode_jpeg(packed)
