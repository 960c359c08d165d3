"""Sticky boards as no training photo shows them: with aphids on them, and in colours other than yellow."""

import math
import string
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from paste import Cutout, cut_out, scatter

from greenfly.core.boxes import Boxes, Pixels
from greenfly.core.sample import Sample
from greenfly.data.crops import Edit

# White, twice more in other light, three blues, green, red and orange, against the yellow's own brightness.
_BOARD_COLOURS = (
    *((1.05, 1.05, 1.05), (1.1, 1.1, 1.05), (0.95, 1, 1.05)),
    *((0.15, 0.45, 1.05), (0.35, 0.65, 1.1), (0.05, 0.3, 0.9)),
    *((0.35, 0.85, 0.3), (1, 0.25, 0.2), (1.1, 0.65, 0.1)),
)
_LETTERS = list(string.ascii_letters + string.digits)


def cutouts_of(samples: Sequence[Sample], most: int) -> list[Cutout]:
    rng = np.random.default_rng(0)
    return [cutout for sample in samples for cutout in cut_out(sample, rng, most)]


@dataclass(frozen=True)
class Stock:
    cutouts: Sequence[Cutout]
    share: float
    lengths: tuple[float, float]


@dataclass(frozen=True)
class Paster:
    """Pastes aphids, other insects and bare ground alike, so that a pasted edge says nothing of what it holds."""

    stocks: Sequence[Stock]
    chance: float

    def __call__(self, pixels: Pixels, boxes: Boxes, rng: np.random.Generator) -> Boxes:
        if rng.random() >= self.chance:
            return boxes
        shares = [stock.share for stock in self.stocks]
        stocks = [self.stocks[index] for index in rng.choice(len(shares), rng.integers(1, 6), p=shares)]
        cutouts = [stock.cutouts[rng.integers(len(stock.cutouts))] for stock in stocks]
        lengths = [math.exp(rng.uniform(*np.log(stock.lengths))) for stock in stocks]
        return scatter(pixels, boxes, cutouts, lengths, rng)


@dataclass(frozen=True)
class AnyBoard:
    """Turns a crop of a yellow board or pan into one of any colour, with a grid or print."""

    first: Edit | None = None
    chance: float = 0.45
    may_be_white: bool = True
    """Whiteflies would vanish on white."""

    def __call__(self, pixels: Pixels, boxes: Boxes, rng: np.random.Generator) -> Boxes:
        if rng.random() < 0.2:
            _print_on(pixels, rng)
        boxes = self.first(pixels, boxes, rng) if self.first else boxes
        if rng.random() < self.chance:
            colour = _BOARD_COLOURS[rng.integers(0 if self.may_be_white else 3, len(_BOARD_COLOURS))]
            colour = np.multiply(colour, np.exp(rng.normal(0, 0.06, 3)))
            if self.may_be_white and rng.random() < 0.4:
                matrix = np.outer(colour, (0.5, 0.5, 0))  # All takes on the board's colour, as thin wings do.
            else:
                matrix = np.eye(3) + np.outer(colour - np.array([1.08, 0.92, 0]), (0.5, 0.5, -1))  # Grey stays grey.
            pixels[:] = cv2.transform(pixels, matrix)
        return boxes


def _print_on(pixels: Pixels, rng: np.random.Generator) -> None:
    side = len(pixels)
    ink = np.zeros((side, side), np.uint8)
    if rng.random() < 0.7:
        tilt, width = rng.normal(0, 0.05) * side * (rng.random() < 0.6), int(rng.integers(1, 5))
        for at in np.arange(rng.uniform(0, side), side, rng.uniform(40, 200)):
            cv2.line(ink, (int(at), 0), (int(at + tilt), side), (255,), width, cv2.LINE_AA)
        for at in np.arange(rng.uniform(0, side), side, rng.uniform(40, 200)):
            cv2.line(ink, (0, int(at)), (side, int(at - tilt)), (255,), width, cv2.LINE_AA)
    else:
        word, size = "".join(rng.choice(_LETTERS, rng.integers(1, 9))), math.exp(rng.uniform(-1, 0.7))
        place = rng.integers(-10, side, 2).tolist()
        cv2.putText(ink, word, place, int(rng.integers(8)), size, (255,), int(1 + 2 * size * rng.random()), cv2.LINE_AA)
    pixels[:] = pixels * (1 - cv2.GaussianBlur(ink, (3, 3), 0.6)[..., None] * np.float32(rng.uniform(0.3, 0.9) / 255))
