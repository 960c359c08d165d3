"""Find and count aphids in photos.

>>> import greenfly
>>> greenfly.load().count("leaf.jpg").counts  # doctest: +SKIP
{'aphid': 41, 'insect': 2}
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from greenfly.errors import GreenflyError

if TYPE_CHECKING:
    from greenfly.core.model import Mode
    from greenfly.detect.counter import Counter

__all__ = ["GreenflyError", "load"]

# OpenVINO and NNCF report their use over the network unless told otherwise before they are imported.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"


def load(
    model: str | os.PathLike[str] | None = None,
    *,
    levels: tuple[float, float, float] | None = None,
    device: str = "cpu",
    fast: bool = False,
    thorough: bool = False,
) -> Counter:
    """Open a model file, by default the bundled one, ready to count.

    `levels` are the shares of a photo under clusters from which it is moderate, severe and high. `device` is "cpu",
    "cuda" or "intel-gpu". `fast` counts with the small network alone, for a rig on which that has been checked.
    `thorough` averages eight views of each photo and verifies every candidate, which is much slower.
    """
    from greenfly.core.clusters import LevelLimits
    from greenfly.core.model import read_model
    from greenfly.detect.counter import Counter

    if fast and thorough:
        raise GreenflyError("A count is either fast or thorough. Choose one.")
    mode: Mode = "fast" if fast else "thorough" if thorough else "default"
    return Counter(read_model(model), LevelLimits(*levels or ()), device, mode)
