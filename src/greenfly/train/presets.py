"""Named recipes: the papers' own, and quick ones for a processor."""

import math
from collections.abc import Sequence

from greenfly.core.sample import Sample
from greenfly.data.augment import EXPANSION
from greenfly.train.recipe import Recipe

PEPPER = Recipe(
    optimiser="nesterov",
    rate=0.01,
    momentum=0.937,
    backbone_pace=1.0,
    weight_decay=0.0005,
    warm_up=3 / 200,
    final_share=0.2,
    epochs=200,
    batch=16,
    crop=640,
    late_batch=16,
    late_crop=640,
    mosaic=True,
    gridmask=True,
    hunting=0.0,
)
CLUSTERS = Recipe(
    optimiser="sgd",
    rate=0.001,
    momentum=0.9,
    backbone_pace=1.0,
    weight_decay=0.0005,
    warm_up_steps=500,
    final_share=0.1,
    drop_at=9 / 12,
    epochs=12,
    batch=16,
    crop=400,
    late_batch=16,
    late_crop=400,
    plain=True,
    pauses=0,
)
PAPERS = {"pepper": PEPPER, "clusters": CLUSTERS}

_QUICK_YOLO = Recipe(rate=2e-3, backbone_pace=1.0, batch=16, crop=128, late_batch=6, late_crop=256, late_from=0.8)
_QUICK_RESNET = Recipe(rate=1e-3, backbone_pace=0.2, warm_up=0.05, batch=8, crop=256, late_batch=8, late_crop=256)


def quick_recipe(architecture: str, minutes: float = 10) -> Recipe:
    if architecture != "greenfly":
        return _QUICK_YOLO if architecture.startswith("yolo") else _QUICK_RESNET
    # A run of under ten minutes has too few steps to get far at the usual rate, and takes up to twice that.
    return Recipe(rate=Recipe.rate * min(max(math.sqrt(10 / minutes), 1), 2))


def steps_for(recipe: Recipe, samples: Sequence[Sample], scale: float) -> int | None:
    """The recipe's epochs in steps. An epoch has as many crops as would cover each photo, and the added pictures."""
    if recipe.epochs is None:
        return None
    crops = sum(max(sample.width * sample.height * (scale / recipe.crop) ** 2, 1) for sample in samples)
    return recipe.epochs * math.ceil(crops * (EXPANSION if recipe.mosaic or recipe.gridmask else 1) / recipe.batch)
