import numpy as np
import pytest
from pycocotools import mask

from greenfly.core.boxes import Boxes
from greenfly.detect.nms import suppress, with_votes


def crowd(seed, count=400):
    rng = np.random.default_rng(seed)
    corner = rng.uniform(0, 200, (count, 2))
    return Boxes.of(np.hstack([corner, corner + rng.uniform(14, 17, (count, 2))]), "aphid", rng.random(count))


@pytest.mark.parametrize(("seed", "count"), [(0, 400), (1, 400), (2, 3), (3, 4_100)])
def test_it_keeps_what_plain_greedy_suppression_keeps(seed, count):
    found = crowd(seed, count)
    boxes = np.hstack([found.corners[:, :2], found.sizes])
    overlaps, kept = mask.iou(boxes, boxes, [0] * len(boxes)), []
    for index in np.argsort(-found.scores):
        if not (overlaps[index, kept] > 0.4).any():
            kept.append(index)
    np.testing.assert_array_equal(suppress(found, 0.4).corners, found.corners[kept])


def test_weaker_finds_never_change_stronger_ones():
    found = crowd(0)
    everything = suppress(found, 0.4)
    np.testing.assert_array_equal(
        suppress(found[found.scores > 0.5], 0.4).corners, everything[everything.scores > 0.5].corners
    )


@pytest.mark.parametrize(("inner", "kept"), [("insect", [0.9, 0.7]), ("aphid", [0.9, 0.8, 0.7])])
def test_a_part_of_an_insect_is_not_another_but_an_aphid_beside_its_wing_is(inner, kept):
    corners = [[0, 0, 100, 60], [70, 20, 80, 30], [110, 0, 120, 10]]
    found = Boxes.of(corners, ["insect", inner, "aphid"], [0.9, 0.8, 0.7])
    assert suppress(found, 0.4).scores.tolist() == kept


def test_near_matches_vote_on_a_box_by_their_scores():
    corners = [[0, 0, 10, 10], [1, 0, 11, 10], [4, 0, 14, 10], [0, 1, 10, 11], [50, 50, 60, 60]]
    found = Boxes.of(corners, "aphid", [0.9, 0.6, 0.8, 0.1, 0.1])
    voted = with_votes(found[[0, 4]], found)
    np.testing.assert_allclose(voted.corners, [[0.4, 0, 10.4, 10], [50, 50, 60, 60]])
