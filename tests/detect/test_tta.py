import json

import numpy as np
import pytest

from greenfly.core.boxes import Boxes
from greenfly.core.model import read_model
from greenfly.detect.tta import VIEWS, detect_in_views
from greenfly.images.pyramid import Pyramid

PLAN = read_model().plan


def box_of(mask):
    rows, columns = np.nonzero(mask)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


def test_views_differ_and_their_finds_are_averaged_in_the_photos_own_frame():
    picture, seen = np.zeros((60, 100, 3), np.uint8), []
    picture[5:12, 70:90, 0] = picture[40:50, 10:16, 1] = 255

    def find(view, _, scale):
        seen.append((view.at(1).tobytes(), scale))
        red, green = (box_of(view.at(1)[..., channel]) for channel in (0, 1))
        # The green one fools just two of the eight.
        return Boxes.of([red, green], "aphid", [0.8, 0.9])[: 2 if len(seen) <= 2 else 1]

    found = detect_in_views(Pyramid(picture), find, PLAN, 0.1, 1)
    np.testing.assert_allclose(found.corners, [[70, 5, 90, 12], [10, 40, 16, 50]])
    assert found.scores == pytest.approx([0.8, 0.9 / 4])
    assert [len(set(column)) for column in zip(*seen, strict=True)] == [len(VIEWS)] * 2


def test_nothing_in_any_view_is_nothing():
    assert not len(detect_in_views(Pyramid(np.zeros((9, 9, 3), np.uint8)), lambda *_: Boxes.of(), PLAN, 0.1, 1))


@pytest.mark.parametrize("mode", ["fast", "thorough"])
def test_another_modes_count_is_near_the_usual_one_and_is_told_from_it(cli, mode):
    usual, other = (json.loads(cli("count", "--sample", "--json", *more).stdout) for more in ((), (f"--{mode}",)))
    assert other["model"] == f"{usual['model']}-{mode}"
    assert other["detections"] != usual["detections"]
    assert other["counts"]["aphid"] == pytest.approx(usual["counts"]["aphid"], rel=0.2)


def test_a_count_is_not_both_fast_and_thorough(cli):
    assert "Choose one" in cli("count", "--sample", "--fast", "--thorough").stderr
