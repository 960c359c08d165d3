import math

import numpy as np
import pytest

from greenfly.core.boxes import Boxes
from greenfly.detect.agreement import floor_before, with_agreement


def square(side, score, left=0):
    return Boxes.of([[left, 0, left + side, side]], "aphid", score)


@pytest.mark.parametrize(
    ("side", "others", "log_odds"),
    [
        (40, [], -0.8),
        (40, [square(42, 0.9), square(38, 0.6)], 1.0),
        (40, [square(40, 0.9, left=30)], -0.8),
        (23, [], -0.4),
        (10, [square(10, 0.9)], 0),
    ],
    ids=["alone", "seen again", "a neighbour seen", "half large enough", "a speck"],
)
def test_other_levels_shift_the_odds(side, others, log_odds):
    [score] = with_agreement(square(side, 0.5), others, scale=1, weight=2).scores
    assert score == pytest.approx(1 / (1 + math.exp(-log_odds)))


@pytest.mark.parametrize("floor", np.linspace(0.1, 0.95, 8))
def test_nothing_below_the_search_floor_could_have_been_counted(floor):
    weakest = square(40, floor_before(floor, 2))
    assert with_agreement(weakest, [square(40, 1)], scale=1, weight=2).scores[0] <= floor + 1e-9
