"""From trained networks to the file that ships: its quality network, its thresholds and ranges, and its card."""

import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import quality
from sources import Material

from greenfly.core.model import Model
from greenfly.core.sample import Sample
from greenfly.detect.counter import Counter

Value = TypeVar("Value")
QUALITY_TURNS = 600


def kept(saved: Path, work: Callable[[], Value]) -> Value:
    """Work that is done once."""
    if not saved.exists():
        saved.write_bytes(pickle.dumps(work()))
    return pickle.loads(saved.read_bytes())


def quality_examples(model: Model, material: Material, scenes: Sequence[Sample], number: int) -> quality.Examples:
    """From one round's small network. With those of both rounds, quality suits a model that knows less too."""
    own, rendered = material.learned, material.rendered_leaves
    infested = [
        *own("sorghum") * 2,
        *own("closeups"),
        *own("traps")[::2],
        *own("card-whiteflies"),
        *rendered,
        *scenes[:40],
    ]
    infested += own("colonies") * 3 if "colonies" in material.sets else ()
    bare = [sample for sample in rendered if not len(sample.boxes)]
    clean = [
        *own("clean-leaves"),
        *own("other-leaves"),
        *own("look-alikes")[::3],
        *own("greenhouse-cards") * 5,
        *bare * 4,
    ]
    counter, saved = Counter(model, mode="fast"), material.work / f"{number}.quality"
    return kept(saved, lambda: quality.spoiled_examples(counter, infested, clean, QUALITY_TURNS, number))


finished = None
