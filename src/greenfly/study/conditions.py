"""The conditions that the pepper paper tells apart: scene, light and aggregation."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from greenfly.core.boxes import Boxes, Pixels
from greenfly.core.geometry import close_pairs
from greenfly.core.sample import Sample
from greenfly.images.draw import encode_jpeg
from greenfly.images.read import read_photo
from greenfly.io.files import write_atomically

SCENE, LIGHT, AGGREGATION = "scene", "light", "aggregation"
DARKENED = "low light (darkened copies)"
LIGHT_LEVELS = {"low": 70, "medium": 140, "high": 256}
"""Each level's mean brightness, from 0 to 255, is below this."""
AGGREGATION_LEVELS = {"mild": 1 / 3, "moderate": 2 / 3, "severe": 2}
"""Each level's share of insects with a neighbour within one body length is below this."""

_DARKENING, _SENSOR_NOISE = 0.35, 2.0
_LOW_LIGHT_WORDS, _BOARD_WORDS = ("low", "dark", "dim", "night"), ("board", "trap", "card")


def with_conditions(sample: Sample) -> Sample:
    """The user's own values win over measured ones."""
    metadata = {SCENE: "photos", AGGREGATION: aggregation_level(sample.boxes), **sample.metadata}
    if LIGHT not in metadata:
        metadata[LIGHT] = light_level(read_photo(sample.photo).pixels)
    return replace(sample, metadata=metadata)


def light_level(pixels: Pixels) -> str:
    brightness = pixels[::4, ::4].mean(axis=(0, 1)) @ (0.299, 0.587, 0.114)
    return next(name for name, limit in LIGHT_LEVELS.items() if brightness < limit)


def aggregation_level(boxes: Boxes) -> str:
    if not len(boxes):
        return "none"
    # Centres two lengths apart leave a gap of one.
    near = close_pairs(np.tile(boxes.centres, 2), 2 * float(np.median(boxes.lengths)))
    share = len(np.unique(near)) / len(boxes)
    return next(name for name, limit in AGGREGATION_LEVELS.items() if share < limit)


def darkened_copies(samples: Sequence[Sample], folder: Path) -> list[Sample]:
    """Stand-ins for low light, made from the photos of plants. There are none if a scene is low light already."""
    if any(_scene_is(sample, _LOW_LIGHT_WORDS) for sample in samples):
        return []
    copies = []
    for index, sample in enumerate(samples):
        if not _scene_is(sample, _BOARD_WORDS):
            path = folder / f"{index}-{sample.photo.stem[:100]}.jpg"
            if not path.exists():
                pixels = read_photo(sample.photo).pixels
                noise = _SENSOR_NOISE * np.random.default_rng(index).standard_normal(pixels.shape, np.float32)
                dark = (pixels * np.float32(_DARKENING) + noise).round().clip(0, 255).astype(np.uint8)
                write_atomically(path, encode_jpeg(dark, 95))
            metadata = {name: value for name, value in sample.metadata.items() if name != LIGHT} | {SCENE: DARKENED}
            copies.append(replace(sample, photo=path, metadata=metadata))
    return copies


def _scene_is(sample: Sample, words: Sequence[str]) -> bool:
    """By the starts of its words, so that a yellow board is not low light."""
    scene = "".join(letter if letter.isalpha() else " " for letter in sample.metadata.get(SCENE, "").lower())
    return any(word.startswith(tuple(words)) for word in scene.split())
