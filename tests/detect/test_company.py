import math

import numpy as np
import pytest

from greenfly.core.boxes import Boxes
from greenfly.detect.company import floor_before_company, with_company

LEAF, BOARD = (np.full((310, 310, 3), colour, np.uint8) for colour in ((90, 130, 70), (230, 200, 20)))


def row(side, *places_and_scores):
    lefts, scores = zip(*places_and_scores, strict=True)
    return Boxes.of([[left, 0, left + side, side] for left in lefts], "aphid", scores)


@pytest.mark.parametrize(
    ("side", "others", "log_odds"),
    [
        (10, [], -1.6),
        (10, [(30, 0.7), (-30, 0.7)], -0.6),
        (10, [(61, 0.9), (20, 0.55), (5, 0.9)], -1.6),
        (23, [], -0.8),
        (40, [(50, 0.9)], 0),
    ],
    ids=["alone", "two at half the reach", "too far, too weak and too near", "half large enough", "no speck"],
)
def test_neighbours_shift_the_odds_of_a_speck(side, others, log_odds):
    found = with_company(row(side, (0, 0.5), *others), LEAF, scale=1, weight=2)
    assert found.scores[found.corners[:, 0] == 0] == pytest.approx([1 / (1 + math.exp(-log_odds))])


def test_a_lone_speck_on_a_yellow_trap_keeps_its_score():
    assert with_company(row(10, (100, 0.5)), BOARD, scale=1, weight=2).scores == pytest.approx([0.5])


@pytest.mark.parametrize("floor", [0.3, 0.6, 0.7, 0.9])
def test_listing_weaker_finds_changes_none_of_the_stronger(floor):
    rng = np.random.default_rng(0)
    corners = np.tile(rng.uniform(0, 300, (600, 2)), 2) + np.array([0, 0, 9, 9])
    every = Boxes.of(corners, "aphid", rng.random(600))
    few = every[every.scores >= floor_before_company(floor, 1.5)]
    wanted, got = (with_company(found, LEAF, 1, 1.5).scores for found in (every, few))
    assert got[got >= floor] == pytest.approx(wanted[wanted >= floor])
    assert (np.diff(got) <= 0).all()
