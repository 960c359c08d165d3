import numpy as np
import pytest

from greenfly import GreenflyError
from greenfly.core.geometry import overlapping_pairs
from greenfly.images.read import read_photo
from greenfly.images.sample import SAMPLE_PATH, render_leaf, sample_jpeg


def test_the_seed_decides_the_picture():
    first, again, other = (render_leaf(200, 150, 3, 20, seed)[0] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(("aphids", "length"), [(0, 20), (100, 6), (60, 24), (1, 130)])
def test_boxes_are_whole_apart_and_on_aphids(aphids, length):
    pixels, boxes = render_leaf(400, 300, aphids, length, seed=3)
    assert (pixels.shape, pixels.dtype, boxes.counts(["aphid"])) == ((300, 400, 3), np.uint8, {"aphid": aphids})
    assert np.array_equal(boxes.corners, boxes.clipped(400, 300).corners)
    assert len(overlapping_pairs(boxes.corners, boxes.corners)[0]) == aphids
    assert ((boxes.lengths > 0.7 * length) & (boxes.lengths < 1.01 * length)).all()
    x, y = boxes.centres.astype(int).T
    assert (pixels[y, x, 0] > np.median(pixels[..., 0]) + 20).all()


def test_too_many_aphids_are_refused():
    with pytest.raises(GreenflyError, match="do not fit"):
        render_leaf(100, 100, 50, 30)


def test_the_bundled_sample_is_the_one_that_the_code_renders():
    assert SAMPLE_PATH.stat().st_size < 200_000
    assert np.abs(read_photo(SAMPLE_PATH).pixels.astype(int) - read_photo(sample_jpeg()).pixels).mean() < 1
