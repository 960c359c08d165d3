import io
import json
import math

import cv2
import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from greenfly.batch.region_files import read_regions
from greenfly.batch.scale import board_scale, body_lengths, scanned_px_per_mm
from greenfly.errors import GreenflyError
from greenfly.images.sample import render_leaf


def test_a_bodys_length_does_not_depend_on_its_heading():
    _, boxes = render_leaf(400, 300, 40, 24, seed=2)
    assert boxes.lengths.min() < 0.85 * 24
    assert body_lengths(boxes) == pytest.approx(24, rel=0.05)


@pytest.mark.parametrize(
    ("kind", "dpi", "tags", "measures"),
    [
        *((kind, 600, {}, True) for kind in ("JPEG", "PNG", "TIFF")),
        *(("JPEG", dpi, {}, False) for dpi in (72, 96, 180, 240, 300, 350)),
        ("JPEG", 300, {Base.Make: "EPSON", Base.Model: "Perfection V600"}, True),
        ("JPEG", 300, {Base.Software: "CamScanner"}, False),
        ("JPEG", 600, {Base.Make: "Canon", Base.Model: "EOS R6"}, False),
        ("JPEG", 600, {IFD.Exif: {Base.FNumber: 2.8}}, False),
    ],
)
def test_only_a_scans_resolution_is_a_scale(kind, dpi, tags, measures):
    file, exif = io.BytesIO(), Image.Exif()
    exif.update(tags)
    Image.new("RGB", (8, 8)).save(file, kind, dpi=(dpi, dpi), **({"exif": exif} if tags else {}))
    file.seek(0)
    assert scanned_px_per_mm(file) == (dpi / 25.4 if measures else None)


def board_photo(corners, colour=(235, 205, 30)):
    """A shaded board of 250 by 100 mm with a grid, before leaves; and the way from its millimetres to pixels."""
    board = np.full((400, 1000, 3), colour, np.uint8)
    board[40::80], board[:, 40::80] = 20, 20
    matrix = cv2.getPerspectiveTransform(np.float32([(0, 0), (250, 0), (250, 100), (0, 100)]), np.float32(corners))
    pixels = render_leaf(640, 480, 0)[0]
    cv2.warpPerspective(board, matrix @ np.diag([0.25, 0.25, 1]), (640, 480), pixels, borderMode=cv2.BORDER_TRANSPARENT)
    return (pixels * np.linspace(0.75, 1, 640)[:, None]).astype(np.uint8), matrix


@pytest.mark.parametrize(
    ("corners", "colour"),
    [
        ([(60, 120), (590, 160), (580, 340), (50, 350)], (235, 205, 30)),
        ([(400, 30), (410, 450), (230, 440), (250, 35)], (40, 110, 220)),
    ],
)
def test_a_tilted_board_gives_true_distances(corners, colour):
    pixels, matrix = board_photo(corners, colour)
    scale = board_scale(pixels, (100, 250))
    for ends in ([(10, 10), (40, 50)], [(210, 90), (240, 50)]):
        seen = cv2.perspectiveTransform(np.float64([ends]), matrix)[0]
        assert math.dist(*scale.in_mm(seen)) == pytest.approx(50, rel=0.02)


def test_no_scale_comes_from_a_board_that_is_cut_off_misshapen_or_absent():
    assert board_scale(board_photo([(-70, 120), (590, 120), (590, 384), (-70, 384)])[0], (250, 100)) is None
    assert board_scale(board_photo([(60, 130), (590, 130), (590, 342), (60, 342)])[0], (150, 100)) is None
    assert board_scale(render_leaf(320, 240, 3, 20)[0], (150, 100)) is None


TRIANGLE = [0, 0, 40, 0, 0, 30]
LABELME = [
    {"label": "WT", "points": [[0, 0], [40, 0], [0, 30]]},
    {"label": "dish", "shape_type": "circle", "points": [[70, 70], [76, 78]]},
    {"label": "dish", "shape_type": "rectangle", "points": [[90, 90], [50, 50]]},
    {"label": "ruler", "shape_type": "line", "points": [[1, 1], [5, 5]]},
]
COCO = {
    "images": [{"id": 1, "file_name": "a.jpg"}],
    "categories": [{"id": 1, "name": "WT"}],
    "annotations": [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 40, 30], "segmentation": [TRIANGLE]}],
}
CVAT = """<annotations><image name="a.jpg"><polygon label="WT" points="0,0;40,0;0,30"/>
<ellipse label="leaf" cx="70" cy="70" rx="20" ry="5" rotation="30"/></image></annotations>"""
VOC = """<annotation><object><name>WT</name>
<bndbox><xmin>0</xmin><ymin>0</ymin><xmax>20</xmax><ymax>30</ymax></bndbox></object></annotation>"""


@pytest.mark.parametrize(
    ("name", "text", "areas"),
    [
        ("a.json", json.dumps({"shapes": LABELME}), {"dish 1": 100 * math.pi, "dish 2": 1600 - 100 * math.pi}),
        ("a.json", json.dumps(COCO), {}),
        ("a.xml", CVAT, {"leaf": 100 * math.pi}),
        ("a.xml", VOC, {}),
    ],
)
def test_regions_keep_their_names_and_outlines(tmp_path, name, text, areas):
    (tmp_path / name).write_text(text)
    regions = read_regions(tmp_path / name, [])[None].regions
    assert {key: shape.area for key, shape in regions.items()} == pytest.approx({"WT": 600} | areas, rel=0.001)


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"shapes": [{"label": "a", "points": [[1, 2]]}]}'])
def test_a_file_without_regions_is_named(tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(GreenflyError, match=r"a\.json"):
        read_regions(tmp_path / "a.json", [])
