"""A result in the form that another library takes."""

from typing import Any

import numpy as np

from greenfly.core.boxes import Indices
from greenfly.core.result import Result


def supervision_fields(result: Result, ids: Indices | None = None) -> dict[str, Any]:
    """The counted insects as arguments of `supervision.Detections`. Classes are numbered in the model's order."""
    counted, labels = result.counted, list(result.counts)
    return {
        "xyxy": counted.corners.astype(np.float32),
        "confidence": counted.scores.astype(np.float32),
        "class_id": np.array([labels.index(label) for label in counted.labels], int),
        "tracker_id": ids,
        "data": {"class_name": counted.labels},
    }
