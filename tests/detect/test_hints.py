from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greenfly.core.boxes import Boxes
from greenfly.core.model import read_model
from greenfly.detect.hints import PAGE, pages_around
from greenfly.detect.multiscale import detect
from greenfly.detect.tiles import Network
from greenfly.images.pyramid import Pyramid

PLAN = replace(read_model().plan, strides=(2,), levels=2)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 2**32), st.integers(20, 1_500), st.integers(20, 1_500), st.sampled_from([0, 1, 40, 3_000]))
def test_each_hint_is_shown_on_a_page_and_comes_back_to_its_place(seed, width, height, count):
    rng = np.random.default_rng(seed)
    centres = rng.integers((width, height), size=(count, 2))
    reach = rng.uniform(1, 12, (count, 1))
    y, x = np.indices((height, width))
    picture = np.dstack([x % 256, y % 256, 1 + x // 256 * 8 + y // 256]).astype(
        np.uint8
    )  # Each pixel says where it is.
    answered = set()
    for page in pages_around(np.hstack([centres - reach, centres + reach]), width, height, PLAN):
        shown = page.cut(picture).astype(int)
        came_from = np.dstack(
            [shown[..., 0] + (shown[..., 2] - 1) // 8 * 256, shown[..., 1] + (shown[..., 2] - 1) % 8 * 256]
        )
        rows, columns = np.nonzero(np.isin(came_from @ (1, 2**16), centres @ (1, 2**16)) & (shown[..., 2] > 0))
        spots = np.column_stack([columns, rows])
        assert ((came_from[rows, columns] - spots) % PLAN.align == 0).all()
        back = page.in_picture(Boxes.of(np.hstack([spots, spots + 1]), "", np.arange(len(spots))))
        np.testing.assert_array_equal(back.corners[:, :2], came_from[rows, columns][back.scores.astype(int)])
        answered |= set(map(tuple, back.corners[:, :2].astype(int).tolist()))
    assert answered == set(map(tuple, centres.tolist()))


class SpotFinder:
    """Finds white squares of 6 px. Halved, they only leave a hint."""

    def __init__(self):
        self.pixels_seen = 0

    def __call__(self, tile):
        self.pixels_seen += tile.size // 3
        heat = cv2.blur(tile[..., 0] / np.float32(255), (6, 6), borderType=cv2.BORDER_CONSTANT)[1::2, 1::2]
        details = np.broadcast_to(np.float32([-3, -3, 3, 3, 1]), (*heat.shape, 5))
        return [heat[None, None], details[None]]


@pytest.mark.parametrize(("spacing", "share"), [(300, 0.5), (24, 1.0)])
def test_hints_find_what_a_whole_search_finds_and_never_cost_more(spacing, share):
    picture = np.zeros((1_500, 2_100, 3), np.uint8)
    corners = [(x, y) for x in range(2, 2_090, spacing) for y in range(4, 1_490, spacing)]
    for x, y in corners:
        picture[y : y + 6, x : x + 6] = 255
    work = []
    for hints_above in (np.inf, 0):
        found = detect(Pyramid(picture), Network(network := SpotFinder(), (2,), ["a"]), PLAN, 0.9, 1, hints_above)
        assert sorted(map(tuple, found.corners[:, :2].round().tolist())) == corners
        work.append(network.pixels_seen)
    assert PAGE**2 < work[1] <= share * work[0]
