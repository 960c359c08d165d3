"""Patterns, metadata, regions and scales, from the command to its tables."""

import json

import numpy as np
import pytest
from PIL import Image

from greenfly.batch.output import unfinished_note
from greenfly.cli.count_table import CountTable
from greenfly.images.sample import render_leaf

QUICK = ("--out", "out", "--fast", "--no-overlays")
APHIDS = {"A1": 3, "A2": 0, "B1": 5, "B2": 1}


@pytest.fixture(scope="module")
def plate():
    """Four leaves of 256 x 192 px, with aphids 28 px long."""
    leaves = [render_leaf(256, 192, number, 28, seed)[0] for seed, number in enumerate(APHIDS.values())]
    return Image.fromarray(np.vstack([np.hstack(leaves[:2]), np.hstack(leaves[2:])]))


def test_paths_and_metadata_become_columns(cli, add_photos, read_csv, tmp_path):
    add_photos("p/WT_1_d0.jpg", "p/mut_2_d7.jpg", "p/IMG_1.jpg")
    (tmp_path / "p/metadata.csv").write_text("File;Plot;lat;aphids;model\nWT_1_d0;=a;51,5;9,5;x\nlost.jpg;b;;;\n")
    run = cli("count", "p", "--pattern", "{genotype}_{rep}_d{day}.jpg", *QUICK)
    assert run.status == 1
    assert all(part in run.stderr for part in ("IMG_1.jpg: it does not fit", "no row for p/mut_2_d7.jpg", "line 3"))
    rows = read_csv("out/counts.csv")
    assert [[row[name] for name in ("genotype", "rep", "day", "plot", "lat", "aphids_given")] for row in rows] == [
        ["WT", "1", "0", "'=a", "51.5", "9.5"],
        ["mut", "2", "7", "", "", ""],
    ]
    assert rows[0]["model"].endswith("-fast")
    tidy = {(row["genotype"], row["label"]): row["count"] for row in read_csv("out/tidy.csv")}
    assert tidy == {(row["genotype"], label): row[label] for row in rows for label in ("aphid", "insect")}
    assert "length_mm" not in read_csv("out/detections.csv")[0]


def test_a_pattern_that_fits_nothing_writes_nothing(cli, add_photos, tmp_path):
    add_photos("p/a.jpg")
    assert "No photo fits" in cli("count", "p", "--pattern", "{date}/*", *QUICK).stderr
    assert not (tmp_path / "out").exists()


def test_a_scanned_plate_gives_a_measured_row_for_each_well(cli, plate, read_csv, tmp_path):
    plate.save(tmp_path / "plate.png", dpi=(508, 508))
    (tmp_path / "metadata.csv").write_text("photo,region,genotype\nplate.png,a1,WT\nplate.png,B1,mut\n")
    assert cli("count", "plate.png", "--regions", "2x2", "--out", "out").status == 0
    rows, found = read_csv("out/counts.csv"), read_csv("out/detections.csv")
    assert {row["region"]: int(row["aphid"]) for row in rows} == APHIDS
    assert [row["genotype"] for row in rows] == ["WT", "", "mut", ""]
    assert rows[1]["level"] == "none"
    for row in rows:
        assert float(row["aphid_per_cm2"]) == pytest.approx(int(row["aphid"]) / (1.28 * 0.96), rel=1e-3)
        assert int(row["aphid_low"]) <= int(row["aphid"]) <= int(row["aphid_high"])
    assert sum(row["genotype"] == "mut" for row in found) == APHIDS["B1"]
    assert np.mean([float(row["length_mm"]) for row in found]) == pytest.approx(1.4, rel=0.08)
    methods = (tmp_path / "out/methods.txt").read_text()
    assert all(part in methods for part in (rows[0]["model"], "greenfly 0.", "2 by 2", "20 px/mm came from the scan"))


def test_drawn_regions_count_what_they_hold(cli, plate, read_csv, tmp_path):
    plate.save(tmp_path / "a.jpg", quality=95)
    plate.resize((256, 192)).save(tmp_path / "small.jpg")
    shapes = [{"label": "Left", "points": [[-9, 0], [256, 0], [256, 384], [-9, 384]]}]
    (tmp_path / "rig.json").write_text(json.dumps({"imageWidth": 512, "imageHeight": 384, "shapes": shapes}))
    run = cli("count", ".", "--regions", "rig.json", "--px-per-mm", 10, "--out", "out")
    assert "small.jpg: it is 256x192" in run.stderr
    (row,) = read_csv("out/counts.csv")
    assert (row["region"], row["aphid"], float(row["area_cm2"])) == ("Left", "8", pytest.approx(2.56 * 3.84))
    assert [row["region"] for row in read_csv("out/detections.csv")].count("") == 1


def test_a_stopped_run_is_known_and_goes_on_only_with_the_same_options(cli, add_photos, monkeypatch, tmp_path):
    add_photos("p/a.jpg", "p/b.jpg")
    table = tmp_path / "out/counts.csv"

    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(CountTable, "show_row", stop)
        cli("count", "p", "--px-per-mm", 5, *QUICK)
        assert "unfinished" in unfinished_note(table)
        assert "starts anew" in cli("count", "p", "--px-per-mm", 10, *QUICK).stderr
    assert "Going on" in cli("count", "p", "--px-per-mm", 10, *QUICK).stderr
    assert unfinished_note(table) is None
    assert unfinished_note(tmp_path / "out/earlier-runs/001/counts.csv")
    resumed = table.read_bytes()
    cli("count", "p", "--px-per-mm", 10, *QUICK)
    assert table.read_bytes() == resumed


def test_a_board_gives_the_scale_and_each_photo_may_have_its_own_regions(cli, read_csv, tmp_path):
    board = Image.new("RGB", (400, 300), (200, 200, 200))
    board.paste((235, 205, 30), (50, 50, 350, 250))
    images = [{"id": number, "file_name": f"{name}/a.png"} for number, name in enumerate("xy")]
    for image in images:
        (tmp_path / image["file_name"]).parent.mkdir()
        board.save(tmp_path / image["file_name"])
    cli("count", "x", "--board-cm", "10 x 15", *QUICK)
    (row,) = read_csv("out/counts.csv")
    assert (float(row["px_per_mm"]), float(row["area_cm2"])) == pytest.approx((2, 150), rel=0.01)
    assert "no board of that shape" in cli("count", "x", "--board-cm", "25x10", *QUICK).stderr
    assert read_csv("out/counts.csv")[0]["area_cm2"] == ""

    boxes = [{"image_id": at, "category_id": 1, "bbox": [60, 60, 100 * (at + 1), 100]} for at in (0, 1)]
    coco = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "part"}]}
    (tmp_path / "parts.json").write_text(json.dumps(coco))
    cli("count", "x", "y", "--board-cm", "15x10", "--regions", "parts.json", *QUICK)
    assert [float(row["area_cm2"]) for row in read_csv("out/counts.csv")] == pytest.approx([25, 50], rel=0.02)
