"""Stand-in networks whose answers are known: the "encoder" passes a window's pixels on, and red is an aphid."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greenfly.core.boxes import Boxes
from greenfly.core.model import read_model
from greenfly.detect.verifier import WINDOW, Verifier, WindowBudget, in_context, windows_around
from greenfly.images.pyramid import Pyramid

THRESHOLDS = {"aphid": 0.5, "insect": 0.5}
MODEL = replace(read_model(), thresholds=THRESHOLDS, modes={}, encoder=b"encoder", verifier=b"verifier")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 2**32), st.integers(16, 3_000), st.integers(16, 3_000), st.sampled_from([0, 1, 30, 300]))
def test_windows_show_each_candidate_once(seed, width, height, count):
    rng = np.random.default_rng(seed)
    centres, reach = rng.random((count, 2)) * (width, height), np.exp(rng.uniform(0, 6, (count, 1)))
    found = Boxes.of(np.hstack([centres - reach, centres + reach]), "aphid", rng.uniform(0.1, 1, count))
    windows = list(windows_around(found, width, height))
    assert sorted(member for window in windows for member in window.members) == list(range(count))
    for window in windows:
        inside = window.inside(found.corners[window.members])
        assert inside.min() > -8
        assert inside.max() < WINDOW + 8


@pytest.mark.parametrize("length", [6, 20, 90, 400])
def test_a_window_shows_the_pixels_under_its_boxes(length):
    pixels = np.zeros((900, 1200, 3), np.uint8)
    pixels[304 : 304 + length, 512 : 512 + length] = 255
    found = Boxes.of([512, 304, 512 + length, 304 + length], "aphid")
    (window,) = windows_around(found, 1200, 900)
    rows, columns = np.nonzero(window.cut(Pyramid(pixels))[..., 0] > 127)
    shown = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    np.testing.assert_allclose(shown, window.inside(found.corners)[0], atol=1)


def verified(are_red, score, budget):
    """Spots far apart, so that each takes a window. Gives the count, and how many windows were encoded."""
    pixels, looks = np.zeros((1600, 1600, 3), np.uint8), []
    corners = [(x, y, x + 20, y + 20) for x in range(50, 1600, 200) for y in range(50, 1600, 200)][: len(are_red)]
    for (x1, y1, x2, y2), is_red in zip(corners, are_red, strict=True):
        pixels[y1:y2, x1:x2, 0] = 255 * is_red

    def head(window, boxes):
        looks.append(1)
        x, y = ((boxes[:, :2] + boxes[:, 2:]) / 2).astype(int).T
        return [np.array([[[6 if red else -6, 3, 0] for red in window[y, x, 0]]])]

    device = SimpleNamespace(map=map, load={b"encoder": lambda window: [window[None]], b"verifier": head}.get)
    found = Verifier(MODEL, device).verify(Pyramid(pixels), Boxes.of(corners, "aphid", score), budget, THRESHOLDS)
    return int((found.scores >= 0.5).sum()), len(looks)


def test_a_few_candidates_are_all_verified():
    assert verified([True] * 7 + [False], 0.9, WindowBudget(8, 4, 100)) == (7, 8)


def test_a_sample_is_enough_where_the_networks_agree():
    assert verified([True] * 60, 0.9, WindowBudget(8, 4, 100)) == (60, 4)


@pytest.mark.parametrize(("is_red", "score", "count"), [(False, 0.9, 0), (True, 0.2, 60)], ids=["spots", "strangers"])
def test_where_they_disagree_all_are_verified_or_follow_those_that_were(is_red, score, count):
    assert verified([is_red] * 60, score, WindowBudget(8, 4, 100)) == (count, 60)
    assert verified([is_red] * 60, score, WindowBudget(8, 4, 20)) == (count, 20)


def test_a_colonys_look_lifts_aphids_alone_and_a_clean_look_lowers_nothing():
    found = Boxes.of(np.zeros((3, 4)), ["insect", "aphid", "aphid"], [0.6, 0.5, 0.05])
    assert in_context(found, -9).scores == pytest.approx(found.scores)
    assert in_context(found, 9).scores == pytest.approx([0.6, 1 / (1 + np.exp(-0.8)), 0.05])
