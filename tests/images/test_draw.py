import io

import numpy as np
import pytest
from PIL import Image

from greenfly.core.boxes import Boxes
from greenfly.images.draw import COLOURS, MAX_OVERLAY_SIDE, draw_boxes, draw_overlay, encode_jpeg


def leaf(width, height):
    pixels = np.full((height, width, 3), (60, 120, 50), np.uint8)
    pixels.flags.writeable = False
    return pixels


def extent(pixels, colour):
    rows, columns = np.nonzero((pixels == colour).all(axis=2))
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


@pytest.mark.parametrize("width", [100, 400])
def test_boxes_hug_their_insects_in_the_colour_of_the_key(width):
    photo = leaf(width, 100)
    boxes = Boxes.of([[10, 20, 18, 26], [50, 60, 90, 80]], ["insect", "aphid"])
    overlay = draw_overlay(photo, boxes, {"aphid": 1, "insect": 1})
    assert extent(overlay[:100], COLOURS[0]) == [49, 59, 91, 81]
    assert extent(overlay[:100], COLOURS[1]) == [9, 19, 19, 27]
    assert extent(overlay[100:], COLOURS[0]) < extent(overlay[100:], COLOURS[1])
    changed = (overlay[:100, :width] != photo).any(axis=2)
    assert not changed[20:26, 10:18].any()
    changed[18:28, 8:20] = changed[58:82, 48:92] = False
    assert not changed.any()


def test_the_margin_shows_the_counts_and_the_note():
    cases = [({"aphid": 3}, ""), ({"aphid": 4}, ""), ({"aphid": 4}, "blurred")]
    assert len({draw_overlay(leaf(300, 50), Boxes.of(), *case)[50:].tobytes() for case in cases}) == 3


@pytest.mark.parametrize("label", ["蚜虫", "Blattläuse", "", "bad\udce4\0name", "long" * 60])
def test_any_label_fits_under_one_pixel(label):
    overlay = draw_overlay(leaf(1, 1), Boxes.of([0, 0, 1, 1], label), {label: 1}, label)
    assert (overlay[1:, -3:] == overlay[-1, -1]).all()


def test_a_huge_photo_is_reduced_with_its_boxes():
    overlay = draw_overlay(leaf(2 * MAX_OVERLAY_SIDE, 200), Boxes.of([10_000, 40, 10_100, 160], "aphid"), {"aphid": 1})
    assert overlay.shape[1] == MAX_OVERLAY_SIDE
    assert extent(overlay[:100], COLOURS[0]) == pytest.approx([5000, 20, 5050, 80], abs=4)


def test_all_of_20000_boxes_are_drawn():
    starts = np.indices((200, 100)).reshape(2, -1).T * 10 + 4
    pixels = leaf(2000, 1000).copy()
    draw_boxes(pixels, np.hstack([starts, starts + 3]).astype(float), (1, 2, 3))
    assert (pixels[starts[:, 1] - 1, starts[:, 0]] == (1, 2, 3)).all()


def test_boxes_out_of_view_are_not_drawn():
    pixels = leaf(50, 50).copy()
    draw_boxes(pixels, np.array([[60.0, 10, 70, 20], [-30, -30, -10, -10]]), (1, 2, 3))
    assert np.array_equal(pixels, leaf(50, 50))


def test_jpeg_keeps_thin_lines():
    overlay = draw_overlay(leaf(300, 100), Boxes.of([20, 20, 60, 60], "aphid"), {"aphid": 1})
    decoded = np.asarray(Image.open(io.BytesIO(encode_jpeg(overlay[:, :100]))))
    assert decoded[19, 40].tolist() == pytest.approx(COLOURS[0], abs=40)
