"""Decoded photos for training, within a memory budget."""

import itertools
import math
import threading
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from greenfly.core.boxes import Pixels
from greenfly.core.sample import Sample
from greenfly.images.pyramid import halve
from greenfly.images.read import read_photo

_SMALLEST_LEVEL = 64
# A turn through the photos is paced so that decoding stays a small part of training.
_PIXELS_PER_DRAW, _FEWEST_DRAWS = 50_000, 4


class Loaded(NamedTuple):
    """A photo's pyramid, by the number of halvings."""

    sample: Sample
    levels: dict[int, Pixels]


def pyramid_bytes(samples: Sequence[Sample], first_level: int = 0) -> int:
    return int(sum(4 * sample.width * sample.height for sample in samples) / 4**first_level)


class PhotoPool:
    """Holds all the photos if they fit `budget` bytes; else a part of them, which turns over as they are drawn."""

    def __init__(self, samples: Sequence[Sample], budget: float, scale: float, rng: np.random.Generator) -> None:
        self._budget = budget
        self._first_level = max(0, math.floor(-math.log2(scale)))  # Finer levels would never be looked at.
        self._waiting = deque(samples[index] for index in rng.permutation(len(samples)))
        self._held: dict[Sample, Loaded] = {}
        self._bytes, self._credit, self._lock = 0, 0, threading.Lock()
        while self._waiting and (not self._held or self._fits(self._waiting[0])):
            self._admit()
        self._list()

    @property
    def held(self) -> list[Loaded]:
        return self._listed

    def get(self, sample: Sample) -> Loaded | None:
        return self._held.get(sample)

    def draw(self, rng: np.random.Generator, by_boxes: bool) -> Loaded:
        """Any photo; with `by_boxes`, those with more boxes more often, though less than in proportion."""
        with self._lock:
            self._turn_over()
            odds = self._odds if by_boxes and self._odds[-1] else self._even_odds
            return self._listed[int(np.searchsorted(odds, rng.random() * odds[-1], side="right"))]

    def _turn_over(self) -> None:
        self._credit += 1
        pixels = self._waiting[0].width * self._waiting[0].height if self._waiting else math.inf
        if self._credit >= max(pixels / _PIXELS_PER_DRAW, _FEWEST_DRAWS):
            self._credit = 0
            while self._held and not self._fits(self._waiting[0]):
                self._waiting.append(self._held.pop(next(iter(self._held))).sample)
                self._bytes -= pyramid_bytes([self._waiting[-1]], self._first_level)
            self._admit()
            self._list()

    def _fits(self, sample: Sample) -> bool:
        return self._bytes + pyramid_bytes([sample], self._first_level) <= self._budget

    def _admit(self) -> None:
        sample = self._waiting.popleft()
        pixels, levels = read_photo(sample.photo).pixels, {}
        for depth in itertools.count():
            smallest = min(pixels.shape[:2]) < _SMALLEST_LEVEL
            if depth >= self._first_level or smallest:
                levels[depth] = pixels
            if smallest:
                break
            pixels = halve(pixels)
        self._held[sample] = Loaded(sample, levels)
        self._bytes += pyramid_bytes([sample], self._first_level)

    def _list(self) -> None:
        self._listed = list(self._held.values())
        self._odds = np.cumsum([len(held.boxes) ** 0.5 for held in self._held])
        self._even_odds = np.arange(1.0, len(self._held) + 1)
