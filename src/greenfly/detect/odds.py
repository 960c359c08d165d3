"""Weighing evidence into a score."""

import numpy as np

from greenfly.core.boxes import Floats


def shifted(scores: Floats, log_odds: Floats) -> Floats:
    raised = scores * np.exp(log_odds)
    result: Floats = raised / (raised + (1 - scores))
    return result


def lifted_from(floor: float, log_odds: float) -> float:
    """The score that so much evidence would lift to `floor`."""
    return float(shifted(np.array(floor), np.array(-log_odds)))
