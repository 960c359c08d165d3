"""How long models take for one tile, measured side by side."""

import time
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from greenfly.core.boxes import Pixels
from greenfly.core.model_file import Model
from greenfly.detect.find import find_insects
from greenfly.detect.runtime import Runtime
from greenfly.images.pyramid import Pyramid

_ROUNDS = 15


def tile_milliseconds(models: Mapping[str, Model], photo: Pixels, side: int) -> dict[str, float]:
    """From a tile's pixels to its boxes on one core: the median of rounds in which the models take turns."""
    tile = np.pad(photo[:side, :side], [(0, max(side - length, 0)) for length in photo.shape[:2]] + [(0, 0)], "wrap")
    runtimes = {name: Runtime(model.graph) for name, model in models.items()}
    for runtime in runtimes.values():
        runtime.compile_for(tile.shape)
    seconds: dict[str, list[float]] = {name: [] for name in models}
    for _ in range(_ROUNDS):
        for name, model in models.items():
            plan = replace(model.plan, tile=side, scale=1.0, levels=1, skips_empty_levels=False)
            began = time.perf_counter()
            find_insects(Pyramid(tile), runtimes[name], plan, model.card.labels, min(model.thresholds.values()))
            seconds[name].append(time.perf_counter() - began)
    return {name: 1000 * float(np.median(times)) for name, times in seconds.items()}
