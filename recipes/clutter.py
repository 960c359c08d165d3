"""Things that are no plant and no insect: one real dusty holder, and rendered cloth, wood, print and hardware."""

import math
import string
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import simplejpeg
from boards import Paster
from PIL import Image

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.core.card import Credit
from greenfly.core.sample import Sample
from greenfly.images.draw import encode_jpeg
from greenfly.images.read import read_photo

CREDIT = Credit("the holder beside a board", 1, "Nieuwenhuizen et al., yellow sticky traps", "reported CC0")
_HOLDER_WIDTH = 540

# Black, grey, white, blue, wood and copper. None is a leaf's green.
_COLOURS = np.array(
    [(30, 30, 30), (60, 60, 58), (130, 130, 130), (215, 215, 215), (35, 50, 120), (150, 95, 40), (170, 85, 55)]
)
_LETTERS = list(string.ascii_letters + string.digits + "*#&@%+")


def left_holder(data: Path, work: Path) -> Sample:
    """Real dust on black plastic, which rendered dust alone does not teach. The right holder is left for checking."""
    pixels = read_photo(data / "camera/rotated-trap.jpg").pixels[:, :_HOLDER_WIDTH]
    Image.fromarray(pixels).save(photo := work / "holder.png")
    return Sample(photo, _HOLDER_WIDTH, len(pixels), Boxes.of())


@dataclass(frozen=True)
class Clutter:
    """Replaces a crop. Some get real aphids, so that one on a bench still counts."""

    aphids: Paster

    def __call__(self, pixels: Pixels, _: Boxes, rng: np.random.Generator) -> Boxes:
        side = len(pixels)
        pixels[:] = _colour(rng)
        for draw, chance in ((_shapes, 0.55), (_print, 0.2), (_dots, 0.3), (_dust, 0.5)):
            if rng.random() < chance:
                draw(pixels, rng)
        scene = cv2.GaussianBlur(pixels * _grain(side, rng)[..., None], (0, 0), rng.uniform(0.4, 1.3))
        # Uncompressed, it would be told from a photo by that alone.
        pixels[:] = simplejpeg.decode_jpeg(encode_jpeg(scene.clip(0, 255).astype(np.uint8), int(rng.integers(70, 97))))
        return self.aphids(pixels, Boxes.of(), rng)


def _colour(rng: np.random.Generator) -> list[float]:
    return (rng.choice(_COLOURS) * np.exp(rng.normal(0, 0.25) + rng.normal(0, 0.04, 3))).clip(0, 255).tolist()


def _shapes(pixels: Pixels, rng: np.random.Generator) -> None:
    """Many small ones over a few large ones, as in most photos of things."""
    side = len(pixels)
    for size in np.sort(np.exp(rng.uniform(1.2, math.log(side), rng.integers(1, 40))))[::-1]:
        shape = (
            rng.uniform(0, side, 2).tolist(),
            [size, size * rng.choice([1, rng.uniform(0.1, 1)])],
            rng.uniform(0, 180),
        )
        kind = rng.integers(4)
        if kind == 0:
            cv2.fillConvexPoly(pixels, cv2.boxPoints(shape).astype(np.int32), _colour(rng), cv2.LINE_AA)
        elif kind == 1:
            cv2.line(
                pixels, *rng.integers(-side, 2 * side, (2, 2)).tolist(), _colour(rng), int(size / 8) + 1, cv2.LINE_AA
            )
        else:
            cv2.ellipse(pixels, shape, _colour(rng), -1 if kind == 2 else int(rng.integers(1, 4)), cv2.LINE_AA)
            if rng.random() < 0.4:
                glint = (shape[0] + rng.normal(0, size / 8, 2)).tolist(), [size / 3, size / 6], shape[2]
                cv2.ellipse(pixels, glint, [rng.uniform(170, 255)] * 3, -1, cv2.LINE_AA)


def _print(pixels: Pixels, rng: np.random.Generator) -> None:
    ink, size = _colour(rng), math.exp(rng.uniform(-1.3, 0.7))
    for place in rng.integers(-10, len(pixels), (rng.integers(1, 5), 2)).tolist():
        word = "".join(rng.choice(_LETTERS, rng.integers(1, 9)))
        cv2.putText(pixels, word, place, int(rng.integers(8)), size, ink, int(1 + size * rng.random() * 2), cv2.LINE_AA)


def _dots(pixels: Pixels, rng: np.random.Generator) -> None:
    ink, size = [rng.uniform(170, 255)] * 3, math.exp(rng.uniform(1.4, 3.6))
    for place in rng.uniform(0, len(pixels), (rng.integers(1, 8), 2)):
        for ragged in (place + rng.normal(0, size / 9, (rng.integers(1, 4), 2))).tolist():
            cv2.ellipse(
                pixels, (ragged, (size * rng.uniform(0.6, 1, 2)).tolist(), rng.uniform(0, 180)), ink, -1, cv2.LINE_AA
            )


def _dust(pixels: Pixels, rng: np.random.Generator) -> None:
    for place in rng.uniform(0, len(pixels), (rng.integers(1, 14), 2)).tolist():
        speck = place, (rng.uniform(0.5, 3, 2) * rng.uniform(1, 2)).tolist(), rng.uniform(0, 180)
        cv2.ellipse(pixels, speck, (rng.uniform(70, 250) * rng.uniform((1, 1, 0.85), 1)).tolist(), -1, cv2.LINE_AA)


def _grain(side: int, rng: np.random.Generator) -> Floats:
    """Uneven light, and streaks or weave."""
    light = np.ones((side, side), np.float32)
    for cell, strength in (((40, 40), 0.2), (rng.permutation([2, rng.integers(2, 30)]), 0.14), ((1, 1), 0.03)):
        noise = rng.standard_normal((side // cell[0] + 1, side // cell[1] + 1), np.float32)
        light += strength * rng.random() ** 2 * cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC)
    return light
