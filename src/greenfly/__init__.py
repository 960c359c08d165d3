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
    from greenfly.detect.counter import Counter

__all__ = ["GreenflyError", "load"]

# OpenVINO and NNCF report their use over the network unless told otherwise before they are imported.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"


def load(
    model: str | os.PathLike[str] | None = None,
    *,
    levels: tuple[float, float, float] | None = None,
    device: str = "cpu",
    thorough: bool = False,
) -> Counter:
    """Open a model file, by default the bundled one, ready to count.

    `levels` are the shares of a photo under clusters from which it is moderate, severe and high. `device` is "cpu",
    "cuda" or "intel-gpu". `thorough` averages eight views of each photo, which is slower and more accurate.
    """
    from greenfly.core.clusters import LevelLimits
    from greenfly.core.model_file import read_model
    from greenfly.detect.counter import Counter

    return Counter(read_model(model), LevelLimits(*levels or ()), device, thorough)
