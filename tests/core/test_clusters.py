import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from greenfly.core.boxes import Boxes
from greenfly.core.clusters import LevelLimits, clusters_of
from greenfly.core.geometry import group_numbers, union_area
from greenfly.errors import GreenflyError


def row(count, gap, y=0):
    return [[index * (10 + gap), y, index * (10 + gap) + 10, y + 6] for index in range(count)]


@pytest.mark.parametrize(("count", "gap", "sizes"), [(6, 20, [6]), (5, 1, []), (6, 20.01, []), (0, 1, [])])
def test_six_aphids_within_two_body_lengths_are_a_cluster(count, gap, sizes):
    assert clusters_of(Boxes.of(row(count, gap))).aphids.tolist() == sizes


def test_clusters_have_the_box_around_their_aphids_and_the_fullest_is_first():
    clusters = clusters_of(Boxes.of(row(6, 2) + row(7, 0, y=100) + row(3, 0, y=200)))
    assert clusters.to_records() == [{"box": [0, 100, 70, 106], "aphids": 7}, {"box": [0, 0, 70, 6], "aphids": 6}]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 9999), st.integers(6, 400), st.integers(50, 900), st.sampled_from([0.3, 1, 2]))
def test_clusters_are_those_of_comparing_every_pair(seed, count, side, link):
    rng = np.random.default_rng(seed)
    starts, sizes = rng.uniform(-side, side, (count, 2)) / 2, rng.lognormal(2, 0.6, (count, 2))
    ends = starts + sizes
    gaps = np.maximum(np.maximum(starts[:, None] - ends, starts - ends[:, None]), 0)
    _, groups = connected_components(np.hypot(*gaps.T) <= link * np.median(sizes.max(1)))
    members = [groups == group for group in set(groups) if (groups == group).sum() >= 6]
    expected = sorted((*starts[own].min(0), *ends[own].max(0), own.sum()) for own in members)
    found = clusters_of(Boxes.of(np.hstack([starts, ends])), link)
    assert sorted(map(tuple, np.column_stack([found.corners, found.aphids]))) == expected


def test_a_long_chain_in_any_order_is_one_group():
    order = np.random.default_rng(0).permutation(5000)
    assert group_numbers(5002, order[1:], order[:-1]).tolist() == [0] * 5000 + [1, 2]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.integers(0, 30)] * 2, *[st.integers(1, 20)] * 2), max_size=12))
def test_the_area_under_boxes_is_that_of_painting_them(boxes):
    canvas = np.zeros((50, 50), bool)
    for x, y, width, height in boxes:
        canvas[y : y + height, x : x + width] = True
    assert union_area(Boxes.of([(x, y, x + w, y + h) for x, y, w, h in boxes]).corners) == canvas.sum()


def test_levels():
    limits = LevelLimits()
    assert limits.level(0, has_aphids=False) == "none"
    levels = [limits.level(cover, has_aphids=True) for cover in (0, 0.0099, 0.01, 0.05, 0.15, 1)]
    assert levels == ["mild", "mild", "moderate", "severe", "high", "high"]


@pytest.mark.parametrize("limits", [(0, 0.1, 0.2), (0.2, 0.1, 0.3), (1, 5, 15), (0.1, math.nan, 0.3)])
def test_limits_must_be_rising_shares(limits):
    with pytest.raises(GreenflyError, match="three rising shares"):
        LevelLimits(*limits)
