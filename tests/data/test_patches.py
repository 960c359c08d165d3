import csv
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from greenfly.core.boxes import Boxes
from greenfly.data.cluster_labels import Labels, Variant, hull_regions, mask_regions
from greenfly.data.patches import Cutting, cut_patches
from greenfly.data.read import read_dataset
from greenfly.images.read import read_photo
from greenfly.train.data import hold_out


def table(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_the_papers_photos_give_234_patches():
    across, down = Cutting().starts(3648), Cutting().starts(2736)
    assert (len(across) * len(down), across[-2:], down[-2:]) == (234, [3200, 3248], [2200, 2336])
    assert (Cutting().starts(400), Cutting().starts(90), Cutting(100, 0).starts(300)) == ([0], [0], [0, 100, 200])


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(20, 150), st.integers(20, 150))
def test_a_patchs_boxes_are_those_of_its_own_part_of_the_mask(seed, width, height):
    mask = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal((height, width)), 3) > 0.1
    cutting, expected = Cutting(48), {}
    for top in cutting.starts(height):
        for left in cutting.starts(width):
            numbers, _ = ndimage.label(mask[top : top + 48, left : left + 48], np.ones((3, 3)))
            for number, (ys, xs) in enumerate(ndimage.find_objects(numbers), 1):
                part = (xs.start, ys.start, xs.stop, ys.stop, (numbers == number).sum())
                expected.setdefault((left, top), set()).add(part)
    patches = cut_patches(mask_regions(mask), width, height, cutting)
    assert {patch[:2]: set(map(tuple, np.column_stack(patch.labels))) for patch in patches} == expected


def test_merging_goes_on_until_nothing_is_close_and_adds_the_masks_areas():
    # The third is 12.8 px from the first and 20 px from the second, but 10 px from the two together.
    corners = np.array([[0, 0, 10, 10], [0, 20, 40, 30], [18, -20, 30, -10], [48, 38, 50, 40]], float)
    labels = Labels(corners, np.array([60.0, 30, 10, 4]))
    assert Variant(10).boxes(labels).corners.tolist() == [[0, -20, 40, 30], [48, 38, 50, 40]]
    assert [len(Variant(10, least).boxes(labels)) for least in (4, 100, 101)] == [2, 1, 0]
    assert len(Variant().boxes(labels)) == 4
    assert len(Variant(0, 30).boxes(labels)) == 2


def test_a_derived_mask_is_the_hull_of_its_aphids():
    corner = [[x, 0, x + 10, 10] for x in range(0, 100, 15)] + [[0, y, 10, y + 10] for y in range(15, 100, 15)]
    (region,) = hull_regions(Boxes.of([*corner, [300, 300, 310, 310]]), 1)
    assert region.corners == (0, 0, 100, 100)
    assert region.area == pytest.approx(100**2 - 90**2 / 2, rel=0.01)
    assert hull_regions(Boxes.of(corner), 0.4) == []


@pytest.fixture
def kansas(tmp_path):
    """The public set's layout. Each photo is red where its mask is set."""

    def make(count=9, size=(300, 200), side=40, orientation=1):
        root, views = tmp_path / "kansas", ["photo,view"]
        for folder in ("DetSegImages", "DetSegMasks", "ImageSets/Main"):
            (root / folder).mkdir(parents=True)
        for number in range(count):
            rng, mask = np.random.default_rng(number), np.zeros(size[::-1], np.uint8)
            left, top = rng.integers(np.subtract(size, side))
            mask[top : top + side, left : left + side] = 1
            ground = Image.fromarray(rng.integers(120, size=(8, 12, 3), dtype=np.uint8)).resize(size)
            exif = Image.Exif()
            exif[0x0112] = orientation
            photo = Image.fromarray(np.where(mask[..., None], np.uint8([255, 0, 0]), ground))
            photo.save(root / f"DetSegImages/G{number}.JPG", quality=95, exif=exif)
            Image.fromarray(mask).convert("P").save(root / f"DetSegMasks/G{number}.png")
            views.append(f"G{number}.JPG,{'top' if number < 6 else 'low'}")
        (root / "ImageSets/Main/train.txt").write_text("".join(f"G{number}\n" for number in range(1, count)))
        (root / "ImageSets/Main/val.txt").write_text("G0\n")
        (root / "metadata.csv").write_text("\n".join(views))
        return root

    return make


@pytest.mark.parametrize("orientation", [1, 6])
def test_patches_of_the_kansas_layout(cli, kansas, tmp_path, orientation):
    root = kansas(orientation=orientation)
    for folder, suffix in (("DetSegImages", "JPG"), ("DetSegMasks", "png")):
        (root / folder / f"copy.{suffix}").write_bytes((root / folder / f"G3.{suffix}").read_bytes())
    run = cli("data", "patches", root, "--out", "out", "--size", 100, "--folds", 3)
    assert (run.status, "Near-duplicate photos removed: 1" in run.stderr) == (0, True)
    dataset = read_dataset(tmp_path / "out")
    assert (dataset.labels, dataset.faults) == (("cluster",), ())
    for patch in dataset.samples:
        ys, xs = np.nonzero(read_photo(patch.photo).pixels @ np.array([1, -1, -1]) > 130)
        assert patch.boxes.corners[0] == pytest.approx([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], abs=1)
        assert patch.boxes.sizes.prod() >= 100
    photos = {tuple(patch.metadata[key] for key in ("cut_from", "folder", "view")) for patch in dataset.samples}
    assert len(photos) == 9  # None is in two folds.
    assert sorted(Counter(photo[1:] for photo in photos).values()) == [1, 1, 1, 2, 2, 2]
    statistics = tmp_path / "out/statistics"
    assert table(statistics / "table-1.csv")[-1]["Patches"] == str(len(dataset.samples))
    assert table(statistics / "masks.csv") == [{"Masks": "9", "Median area": "1600", "Mean area": "1600"}]
    assert [row["Share of photos"] for row in table(statistics / "views.csv")] == ["0.333", "0.667"]

    learned, held_out = ({patch.metadata["cut_from"] for patch in part} for part in hold_out(dataset, set(), None, 0))
    assert not learned & held_out


def test_a_photo_smaller_than_a_patch_is_filled_up_and_a_small_view_is_named(cli, kansas, tmp_path):
    run = cli("data", "patches", kansas(), "--out", "out", "--folds", 4)
    assert "The view low has fewer photos (3)" in run.stderr
    assert [(patch.width, patch.height) for patch in read_dataset(tmp_path / "out").samples] == [(400, 400)] * 9


def shrink(mask):
    Image.open(mask).resize((150, 100)).save(mask)


def as_jpeg(mask, suffix=".jpg"):
    picture = Image.fromarray(np.asarray(Image.open(mask)) * 255)
    mask.unlink()
    picture.save(mask.with_suffix(suffix), "JPEG")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (shrink, "G2.png: it gives the size 150x100"),
        (as_jpeg, "G2.jpg: this mask is saved as JPEG"),
        (lambda mask: as_jpeg(mask, ".png"), "G2.png: despite its name, this mask is saved as JPEG"),
    ],
)
def test_a_bad_mask_is_named(cli, kansas, tmp_path, spoil, message):
    root = kansas()
    spoil(root / "DetSegMasks/G2.png")
    run = cli("data", "patches", root, "--out", "out", "--folds", 3)
    assert (run.status, message in run.stderr) == (1, True)
    assert [path.name for path in tmp_path.iterdir()] == ["kansas"]


@pytest.mark.parametrize(
    ("made", "message"),
    [({"side": 0}, "it has no clusters"), ({"side": 5}, "Lower --min-area"), ({"count": 2}, "only 2 of 3 folds")],
)
def test_a_set_that_gives_no_folds_of_patches_is_refused(cli, kansas, made, message):
    assert message in cli("data", "patches", kansas(**made), "--out", "out", "--folds", 3).stderr
