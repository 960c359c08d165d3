"""Masks whose classes are colours or listed values."""

import pytest
from PIL import Image

from greenfly.data.read import read_dataset
from greenfly.errors import GreenflyError

RED, GREEN = (250, 50, 83), (36, 179, 83)
LEFT, RIGHT = (2, 2, 6, 8), (6, 2, 12, 8)
LABELMAP = "# label:color_rgb:parts:actions\naphid:250,50,83::\nbackground:0,0,0::\nmummy:36,179,83::\n"


def paint(path, *patches, mode="RGB"):
    image = Image.new("L" if mode == "L" else "RGB", (20, 10))
    for patch in patches:
        image.paste(*patch)
    path.parent.mkdir(exist_ok=True)
    (image.quantize() if mode == "P" else image).save(path)


def boxes(path):
    return [
        sorted(zip(sample.boxes.labels.tolist(), map(tuple, sample.boxes.corners.tolist()), strict=True))
        for sample in read_dataset(path).samples
    ]


@pytest.fixture
def export(tmp_path):
    """As CVAT lays out its segmentation masks."""
    for name, colour in (("a", RED), ("b", GREEN)):
        paint(tmp_path / f"JPEGImages/{name}.jpg")
        paint(tmp_path / f"SegmentationClass/{name}.png", (colour, LEFT), (colour, RIGHT))
    (tmp_path / "labelmap.txt").write_text(LABELMAP)
    return tmp_path


@pytest.mark.parametrize("mode", ["RGB", "P"])
def test_a_labelmap_names_the_colours(export, mode):
    paint(export / "SegmentationClass/a.png", (RED, LEFT), (GREEN, RIGHT), mode=mode)
    expected = [[("aphid", LEFT), ("mummy", RIGHT)], [("mummy", (2, 2, 12, 8))]]
    assert boxes(export) == boxes(export / "SegmentationClass") == expected
    assert read_dataset(export).labels == ("aphid", "mummy")


def test_object_masks_part_touching_insects(export):
    paint(export / "SegmentationObject/a.png", ((128, 0, 0), LEFT), ((0, 128, 0), RIGHT))
    assert boxes(export) == [[("aphid", LEFT), ("aphid", RIGHT)], [("mummy", (2, 2, 12, 8))]]
    assert read_dataset(export).faults == ()


@pytest.mark.parametrize(
    ("labelmap", "message"),
    [
        ("", "would both be read as `aphid`"),
        ("aphid:250,50,83::", "does not name its colour 36,179,83"),
        (LABELMAP + "thrips:250,50,83::", "aphid and thrips share a colour"),
    ],
)
def test_colours_are_never_merged(export, labelmap, message):
    (export / "labelmap.txt").write_text(labelmap)
    with pytest.raises(GreenflyError, match=message):
        read_dataset(export)


def test_roboflow_names_the_values(tmp_path):
    paint(tmp_path / "train/a.jpg")
    paint(tmp_path / "train/a_mask.png", (2, LEFT), (1, RIGHT), mode="L")
    (tmp_path / "train/_classes.csv").write_text("Pixel Value, Class\n0, background\n1, whitefly\n2, mummy\n")
    assert boxes(tmp_path) == [[("mummy", LEFT), ("whitefly", RIGHT)]]
