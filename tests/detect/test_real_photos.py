"""The bundled model on real photos. These are training photos: they guard the counting path, not the accuracy."""

import cv2
import numpy as np
import pytest

from greenfly.core.stream import stream
from greenfly.images.read import read_photo


@pytest.fixture(scope="module")
def photos(shared):
    return [read_photo(path).pixels for path in sorted((shared / "data/sorghum/train").glob("*.jpg"))[::6]]


@pytest.fixture(scope="module")
def results(counter, photos):
    return list(stream(counter.count, photos))


@pytest.fixture(scope="module")
def as_taken(results):
    return sum(result.counts["aphid"] for result in results)


def total(counter, pictures):
    return sum(result.counts["aphid"] for result in stream(counter.count, pictures))


def test_joined_photos_count_as_their_sum(counter, photos, as_taken):
    joined = np.vstack([np.hstack(photos[row : row + 6]) for row in range(0, 24, 6)])
    assert as_taken > 300
    assert total(counter, [joined]) == pytest.approx(as_taken, rel=0.05)


@pytest.mark.parametrize("zoom", [2, 4])
def test_enlarged_photos_count_the_same(counter, photos, as_taken, zoom):
    enlarged = (cv2.resize(photo, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC) for photo in photos)
    assert total(counter, enlarged) == pytest.approx(as_taken, rel=0.1)


def test_good_photos_pass_as_good(results):
    assert np.mean([result.quality == "ok" for result in results]) >= 0.9


@pytest.mark.parametrize(
    ("quality", "spoil"),
    [
        ("too dark", lambda photo: photo // 32),
        ("overexposed", lambda photo: cv2.convertScaleAbs(photo, alpha=4)),
        ("blurred", lambda photo: cv2.GaussianBlur(photo, (0, 0), 3)),
        ("blurred", lambda photo: cv2.blur(photo, (15, 1))),
        ("blurred", lambda photo: cv2.filter2D(photo, -1, np.eye(15) / 15)),
    ],
    ids=["dark", "bright", "out of focus", "shaken", "shaken aslant"],
)
def test_spoiled_photos_say_why(counter, photos, quality, spoil):
    assert np.mean([counter.count(spoil(photo)).quality == quality for photo in photos[:10]]) >= 0.8


def test_dim_photos_count_about_the_same(counter, photos, as_taken):
    dim = list(stream(counter.count, (photo // 4 for photo in photos)))
    assert sum(result.counts["aphid"] for result in dim) == pytest.approx(as_taken, rel=0.12)
    assert np.mean([result.quality == "ok" for result in dim]) >= 0.75
