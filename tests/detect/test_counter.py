"""The bundled model through the Python API. Rendered leaves test the path, and say nothing of accuracy."""

import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image

import greenfly
from greenfly.core.geometry import iou
from greenfly.images.draw import encode_jpeg
from greenfly.images.sample import SAMPLE_APHIDS, SAMPLE_PATH, render_leaf


@pytest.fixture(scope="module")
def leaf():
    return render_leaf(width=640, height=480, aphids=20, length=(24, 36), seed=3)


def share_found(result, truth):
    return (iou(truth.corners[:, None], result.counted.corners[None]).max(axis=1) > 0.3).mean()


def test_the_sample_is_counted_about_right(counter):
    result = counter.count(SAMPLE_PATH)
    assert result.counts["aphid"] == pytest.approx(SAMPLE_APHIDS, rel=0.1)
    assert result.quality == "ok"
    low, high = result.range["aphid"]
    assert low <= SAMPLE_APHIDS <= high


def test_a_path_bytes_an_image_and_an_array_give_one_result(counter):
    image = Image.open(SAMPLE_PATH)
    sources = [SAMPLE_PATH, str(SAMPLE_PATH), SAMPLE_PATH.read_bytes(), image, np.asarray(Image.open(SAMPLE_PATH))]
    records = [counter.count(source).to_record() | {"photo": None} for source in sources]
    image.close()
    assert records[0]["detections"]
    assert all(record == records[0] for record in records)


@pytest.mark.parametrize(
    ("orientation", "stored"),
    list(
        enumerate(
            [
                None,
                "FLIP_LEFT_RIGHT",
                "ROTATE_180",
                "FLIP_TOP_BOTTOM",
                "TRANSPOSE",
                "ROTATE_90",
                "TRANSVERSE",
                "ROTATE_270",
            ],
            1,
        )
    ),
)
def test_boxes_fit_the_upright_photo(counter, leaf, orientation, stored):
    image, exif, file = Image.fromarray(leaf[0]), Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    (image.transpose(Image.Transpose[stored]) if stored else image).save(file, "PNG", exif=exif)
    assert counter.count(file.getvalue()).to_record() == counter.count(leaf[0]).to_record()


def test_min_score_changes_what_is_listed_and_never_the_count(counter, leaf):
    plain, low, high = (counter.count(leaf[0], min_score) for min_score in (None, 0, 1))
    assert plain.counts == low.counts == high.counts
    np.testing.assert_allclose(plain.counted.corners, low.counted.corners)
    assert len(low.detections) > len(plain.detections) == sum(plain.counts.values()) > len(high.detections)
    assert share_found(plain, leaf[1]) >= 0.9
    with pytest.raises(greenfly.GreenflyError, match="between 0 and 1"):
        counter.count(leaf[0], min_score=25)


def test_thousands_of_aphids_are_all_counted(counter):
    patch = render_leaf(width=256, height=256, aphids=25, length=20, seed=2)[0]
    one, many = (counter.count(np.tile(patch, (side, side, 1))).counts["aphid"] for side in (2, 15))
    assert many > 5000
    assert many == pytest.approx(one / 4 * 225, rel=0.05)


def test_a_row_of_overlapping_aphids_keeps_small_boxes(counter):
    pixels, truth = render_leaf(width=128, height=128, aphids=1, length=30, seed=1)
    x1, y1, x2, y2 = truth.corners[0].round().astype(int)
    step = int(0.8 * (x2 - x1))
    row = cv2.resize(render_leaf(width=128, height=128, aphids=0, seed=1)[0], (512, 128))
    for left in range(60, 60 + 10 * step, step):
        row[y1:y2, left : left + x2 - x1] = pixels[y1:y2, x1:x2]
    listed = counter.count(row, min_score=0.02).detections
    on_row = listed[
        (abs(listed.centres[:, 1] - (y1 + y2) / 2) < 10) & (abs(listed.centres[:, 0] - 60 - 5 * step) < 5 * step)
    ]
    assert len(on_row) >= 8
    assert on_row.lengths.max() < 2 * truth.lengths[0]


@pytest.mark.parametrize("length", [12, 150, 600])
def test_aphids_of_any_length_need_no_option(counter, length):
    base = min(length, 75)
    pixels, truth = render_leaf(width=6 * base + 64, height=5 * base + 64, aphids=3, length=base, seed=4)
    zoom = length / base
    result = counter.count(cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC))
    assert share_found(result, truth.with_corners(truth.corners * zoom)) == 1


def test_a_single_pixel_counts_nothing_and_is_no_clean_leaf(counter):
    result = counter.count(np.zeros((1, 1, 3), np.uint8))
    assert (result.counts, result.quality) == ({"aphid": 0, "insect": 0}, "too small")


@pytest.mark.parametrize("shape", [(1, 5000), (5000, 1), (17, 3001), (2049, 16)])
def test_slivers_are_counted(counter, shape):
    assert counter.count(np.full((*shape, 3), (60, 140, 50), np.uint8)).counts == {"aphid": 0, "insect": 0}


def test_threads_share_a_counter(counter):
    pictures = [render_leaf(width=320 + 64 * seed, height=256, aphids=5, length=24, seed=seed)[0] for seed in range(4)]
    alone = [counter.count(picture).to_record() for picture in pictures]
    with ThreadPoolExecutor(6) as executor:
        assert [result.to_record() for result in executor.map(counter.count, pictures * 2)] == alone * 2


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs control of the cores")
def test_one_core_gives_what_all_cores_give():
    command = [sys.executable, "-m", "greenfly", "count", "--sample", "--json", "--min-score", "0.05"]
    one_core = {min(os.sched_getaffinity(0))}
    on_one = subprocess.check_output(command, preexec_fn=lambda: os.sched_setaffinity(0, one_core))
    assert on_one == subprocess.check_output(command)


def test_count_all_keeps_order_and_goes_past_a_bad_photo(counter, leaf, tmp_path):
    for name in "abde":
        (tmp_path / f"{name}.jpg").write_bytes(encode_jpeg(leaf[0]))
    (tmp_path / "c.jpg").write_bytes(b"not a photo")
    results = list(counter.count_all(tmp_path))
    assert isinstance(results.pop(2), greenfly.GreenflyError)
    assert [result.photo for result in results] == [str(tmp_path / f"{name}.jpg") for name in "abde"]
