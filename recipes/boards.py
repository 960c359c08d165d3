"""Pasted insects: no training photo has a labelled aphid on a sticky board or a pepper leaf."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from greenfly.core.boxes import Boxes, Pixels
from greenfly.core.sample import Sample
from greenfly.data.paste import Cutout, cut_out, scatter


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
