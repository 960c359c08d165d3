"""Insects afloat in a pan. On boards a small dark speck is mostly dirt, which must not be learned for clear water."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.data.paste import Cutout, scatter

WHITE = 200  # What a cutout's own ground becomes, with room above it for glints.
LENGTHS = (8, 36)


def see_through(cutouts: Sequence[Cutout]) -> list[Cutout]:
    """The insects with their board's colour divided out, so that they darken a ground of any colour."""
    clear = []
    for cutout in cutouts:
        # Yellow holds no blue, so nothing is known of how much blue an insect lets through.
        red_green = cutout.pixels[..., :2] / np.quantile(cutout.pixels[..., :2], 0.7, axis=(0, 1)).clip(min=1)
        pixels = (WHITE * red_green[..., [0, 1, 1]]).clip(0, 255).astype(np.uint8)
        if cutout.box.labels[0]:
            whole = cutout._replace(pixels=pixels, outline=None)
            clear += [whole, _slimmed(whole)]
    return clear


def _slimmed(cutout: Cutout) -> Cutout:
    """Afloat, wings and legs all but vanish, which leaves a slender body."""
    middle, sizes = len(cutout.pixels) / 2, cutout.box.sizes[0]
    squeeze = np.where(np.arange(2) == sizes.argmin(), 0.55, 1)
    matrix = np.column_stack([np.diag(squeeze), middle * (1 - squeeze)])
    pixels = cv2.warpAffine(cutout.pixels, matrix, cutout.pixels.shape[:2], borderValue=(WHITE,) * 3)
    corners = middle + (cutout.box.corners - middle) * np.tile(squeeze, 2)
    return cutout._replace(pixels=pixels, box=cutout.box.with_corners(corners))


@dataclass(frozen=True)
class Water:
    """Replaces a crop with rendered water, and real insects from the boards on it."""

    insects: Sequence[Cutout]

    def __call__(self, pixels: Pixels, boxes: Boxes, rng: np.random.Generator) -> Boxes:
        side = len(pixels)
        layer = _litter(side, rng)
        typical = math.exp(rng.uniform(*np.log(LENGTHS)))
        count = rng.integers(min(side**2 / typical**2 * rng.choice([0.1, 0.6]), 60) + 2)
        lengths = (typical * np.exp(rng.normal(0, 0.2, count))).clip(min=LENGTHS[0])
        chosen = [self.insects[index] for index in rng.integers(len(self.insects), size=count)]
        boxes = scatter(layer, Boxes.of(), chosen, lengths, rng)
        shade = (layer / np.float32(WHITE)) ** np.float32(rng.uniform(0.8, 1.8))
        # Pasting softens, and a model would learn that cue. Phones sharpen, and bodies are brown or blue, not black.
        shade += (shade - cv2.GaussianBlur(shade, (0, 0), rng.uniform(0.7, 1.3))) * np.float32(rng.uniform(0, 2.2))
        body = rng.uniform(10, 70) * rng.uniform((0.9, 0.8, 0.4), (1.3, 1, 1.3))
        pixels[:] = (body + (_water(side, rng) - body) * shade.clip(0, 1.12)).clip(0, 255)
        return boxes


def _litter(side: int, rng: np.random.Generator) -> Pixels:
    """What is no insect: smudges on the pan's floor, and loose legs, grains and glints on the surface."""
    layer = np.full((side, side, 3), WHITE, np.uint8)
    smudges, legs, grains = (rng.integers(side, size=(rng.integers(most), 2)) for most in (12, 25, 16))
    for point in smudges:
        cv2.circle(layer, point.tolist(), int(rng.integers(1, 7)), [int(rng.integers(150, WHITE))] * 3, -1)
    layer = cv2.GaussianBlur(layer, (0, 0), 2.5)
    for point in legs:
        end = point + rng.integers(-7, 8, 2)
        cv2.line(layer, point.tolist(), end.tolist(), [int(rng.integers(140, 230))] * 3, 1, cv2.LINE_AA)
    for point in grains:
        cv2.circle(layer, point.tolist(), int(rng.integers(2)), [int(rng.integers(70, 255))] * 3, -1)
    return layer


def _water(side: int, rng: np.random.Generator) -> Floats:
    """Bright yellow to dull green or grey, with an edge of shadow or plastic, clouds and the camera's grain."""
    colours = rng.uniform((0.75, 1, 0), (1.08, 1, 0.75), (2, 3)) * rng.uniform(130, 240) * [[1], [rng.uniform(0.6, 1)]]
    y, x = np.indices((side, side), np.float32) - rng.uniform(0, side, (2, 1, 1))
    turn = rng.uniform(0, math.tau)
    beyond = 0.5 + 0.5 * np.tanh((x * math.cos(turn) + y * math.sin(turn)) / math.exp(rng.uniform(0, 5)))
    light = np.ones((side, side), np.float32)
    for size, strength in ((24, 0.05), (6, 0.035), (1, 0.02)):
        noise = rng.standard_normal((side // size + 1,) * 2, np.float32)
        light += rng.uniform(0, strength) * cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC)
    return light[..., None] * (colours[0] + beyond[..., None] * (colours[1] - colours[0]))
