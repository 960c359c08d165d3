import cv2
import numpy as np
import pytest

from greenfly.core.boxes import Boxes
from greenfly.detect.second_look import with_second_look
from greenfly.images.pyramid import Pyramid


def white_blocks(sheet):
    stats = cv2.connectedComponentsWithStats((sheet[..., 0] > 127).astype(np.uint8))[2][1:, :4]
    return Boxes.of(np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:]]), "aphid", 0.9)


@pytest.mark.parametrize("side", [24, 60, 300])
def test_what_is_seen_again_gains_and_moves_towards_it_and_the_rest_is_halved(side):
    rng, step = np.random.default_rng(side), 3 * side
    starts = np.stack(np.divmod(np.arange(49), 7), axis=1) * step + rng.integers(side // 2, size=(49, 2))
    true = np.hstack([starts, starts + np.array([side, side * 2 // 3])])
    real = np.arange(49) % 3 > 0
    photo = np.zeros((7 * step, 7 * step, 3), np.uint8)
    for x1, y1, x2, y2 in true[real]:
        photo[y1:y2, x1:x2] = 255
    off = np.array([1, 0.5, 1, 0.5]) * side / 8
    found = with_second_look(Boxes.of(true + off, "aphid", 0.6), Pyramid(photo), 1, white_blocks)
    assert found.scores == pytest.approx([0.75] * real.sum() + [0.3] * (~real).sum())
    assert found.corners[: real.sum()] == pytest.approx(true[real] + 0.4 * off, abs=side / 50)


def test_specks_and_weak_finds_are_left_as_they_are():
    found = Boxes.of([[0, 0, 17, 17], [50, 50, 90, 90]], "aphid", [0.9, 0.39])
    after = with_second_look(found, Pyramid(np.zeros((99, 99, 3), np.uint8)), 1, white_blocks)
    assert (after.scores.tolist(), after.corners.tolist()) == (found.scores.tolist(), found.corners.tolist())
