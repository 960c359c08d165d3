import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greenfly.core.boxes import Boxes
from greenfly.core.model import read_model
from greenfly.core.sample import Sample
from greenfly.data.augment import Augmentation, Picture, gridmask, mosaic
from greenfly.data.crops import CropSampler, Source
from greenfly.data.read import read_dataset
from greenfly.data.write import write_dataset
from greenfly.images.draw import encode_jpeg
from greenfly.images.read import read_photo
from greenfly.train.data import hold_out


def plain(width, height, *corners):
    return Picture(np.full((height, width, 3), 9, np.uint8), Boxes.of(corners, "aphid"))


def spotted(rng, width, height, ground=60):
    """White squares on plain ground, with their boxes."""
    places = [(x, y) for x in range(2, width - 14, 20) for y in range(2, height - 14, 20) if rng.random() < 0.5]
    pixels = np.full((height, width, 3), ground, np.uint8)
    for x, y in places:
        pixels[y : y + 12, x : x + 12] = 255
    return Picture(pixels, Boxes.of([(x, y, x + 12, y + 12) for x, y in places], "aphid"))


def test_gridmask_erases_squares_of_half_the_period():
    drawn = ["".join(".#"[not cell] for cell in row) for row in gridmask(plain(9, 5), 4, (1, 3)).pixels[..., 0]]
    assert drawn == [".##..##..", ".........", ".........", ".##..##..", ".##..##.."]


@pytest.mark.parametrize("period", [2, 10, 30, 60])
def test_gridmask_keeps_the_share_2r_minus_r_squared(period):
    assert (gridmask(plain(120, 60), period, (7, 1)).pixels > 0).mean() == 2 * 0.5 - 0.5**2


def test_gridmask_drops_the_boxes_that_it_hides_and_leaves_its_input_alone():
    picture = plain(40, 40, [2, 2, 8, 8], [3, 0, 13, 10], [5, 0, 15, 10], [12, 12, 18, 18])
    assert gridmask(picture, 20, (0, 0)).boxes.corners[:, 0].tolist() == [5, 12]  # 100%, 70%, 50% and 0% hidden
    assert picture.pixels.all()


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.lists(st.tuples(st.integers(20, 130), st.integers(20, 130)), min_size=4, max_size=4))
def test_mosaic_boxes_stay_on_their_insects(seed, sizes):
    rng = np.random.default_rng(seed)
    pictures = [spotted(rng, *size) for size in sizes]
    pixels, boxes = mosaic(pictures, (sizes[0][0] // 3, sizes[0][1] // 2), rng)
    assert pixels.shape == pictures[0].pixels.shape
    for left, top, right, bottom in boxes.corners.astype(int):
        assert (pixels[top:bottom, left:right] == 255).all()
        assert pixels[top:bottom, left:right, 0].size > 0.4 * 144
        pixels[top:bottom, left:right] = 0
    whole = np.lib.stride_tricks.sliding_window_view(pixels[..., 0] == 255, (12, 12)).all((2, 3))
    assert not whole.any()  # No insect is left without its box.


def test_mosaic_takes_a_quarter_from_each_picture():
    pictures = [Picture(np.full((8, 8, 3), shade, np.uint8), Boxes.of()) for shade in (1, 2, 3, 4)]
    pixels = mosaic(pictures, (2, 5), np.random.default_rng(0)).pixels[..., 0]
    assert np.bincount(pixels.ravel()).tolist() == [0, 2 * 5, 6 * 5, 2 * 3, 6 * 3]


@pytest.fixture
def photos(tmp_path):
    samples = []
    for number in range(14):
        pixels, boxes = spotted(np.random.default_rng(number), 160, 120, ground=40 + 10 * number)
        (tmp_path / f"{number}.jpg").write_bytes(encode_jpeg(pixels))
        samples.append(Sample(tmp_path / f"{number}.jpg", 160, 120, boxes))
    return samples


def test_a_third_of_the_training_crops_are_added_ones(photos, monkeypatch):
    made, make = [], Augmentation.make
    monkeypatch.setattr(Augmentation, "make", lambda *arguments: made.append(1) or make(*arguments))
    crops = CropSampler([Source(photos)], read_model().plan, 1e9, 0, Augmentation(True, True)).batch(600, 64)
    assert {crop.pixels.shape for crop in crops} == {(64, 64, 3)}
    assert 170 < len(made) < 230


def test_the_command_expands_the_training_part_alone(cli, photos, tmp_path):
    write_dataset(photos, ["aphid"], tmp_path / "set", "coco", folders=["train"] * 10 + ["val", "test"] * 2)
    assert cli("data", "augment", "set", "--out", "more").status == 0
    train, validation = (read_dataset(tmp_path / "more" / part).samples for part in ("train", "val"))
    assert (len(train), len(validation), len(list((tmp_path / "more").rglob("*.xml")))) == (15, 2, 17)
    assert not (tmp_path / "more/test").exists()
    added = [sample for sample in train if "made_from" in sample.metadata]
    assert len(added) == 5
    assert {each for s in added for each in s.metadata["made_from"].split()} <= {s.digest for s in photos[:10]}
    for sample in added:
        pixels = read_photo(sample.photo).pixels
        for left, top, right, bottom in sample.boxes.corners.round().astype(int):
            assert (pixels[top:bottom, left:right] > 215).mean() > 0.25
    assert "exists already" in cli("data", "augment", "set", "--out", "more").stderr
    assert sorted(path.name for path in tmp_path.iterdir() if path.is_dir()) == ["more", "set"]


def test_added_pictures_never_carry_a_photo_across_a_split(cli, photos, tmp_path):
    write_dataset(photos, ["aphid"], tmp_path / "set", "coco")
    cli("data", "augment", "set", "--out", "more", "--times", 3, "--mosaic")
    learned, held_out = hold_out(read_dataset(tmp_path / "more"), frozenset(), None, 0)
    shown = {each for sample in learned for each in sample.metadata.get("made_from", sample.digest).split()}
    assert len(learned) > 14
    assert not any("made_from" in sample.metadata or sample.digest in shown for sample in held_out)
    assert "28 pictures" in cli("data", "split", "more", "--out", "parts").stderr
    assert len(read_dataset(tmp_path / "parts").samples) == 14
