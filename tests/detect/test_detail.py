import cv2
import numpy as np
import pytest

from greenfly.detect.multiscale import lacks_detail
from greenfly.images.pyramid import Pyramid
from greenfly.images.sample import render_leaf


@pytest.fixture(scope="module")
def sharp():
    return render_leaf(width=640, height=512, aphids=60, length=8, seed=1)[0]


def enlarged(pixels, zoom):
    return cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)


def test_only_the_empty_levels_lack_detail(sharp):
    photo = Pyramid(enlarged(sharp, 4))
    assert [lacks_detail(photo, 1), lacks_detail(photo, 0.25), lacks_detail(Pyramid(sharp), 1)] == [True, False, False]


@pytest.mark.parametrize("corner", [0, 900, 1920])
def test_one_small_sharp_part_is_enough(sharp, corner):
    photo = enlarged(sharp, 4)
    photo[corner : corner + 128, corner : corner + 128] = sharp[200:328, 200:328]
    assert not lacks_detail(Pyramid(photo), 1)


def test_a_faint_speck_on_a_blank_sheet_is_detail():
    sheet = np.full((1024, 1024, 3), 200, np.uint8)
    sheet[500:505, 500:503] = 185
    assert not lacks_detail(Pyramid(sheet), 1)
