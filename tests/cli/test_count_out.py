import codecs
import json
import os
import sys
from pathlib import Path

import pytest
from PIL import Image

from greenfly.batch.output import held
from greenfly.batch.rows import count_columns


def files_under(folder):
    found = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def test_the_tables_hold_the_record(cli, add_photos, read_csv):
    add_photos("plot/a.jpg")
    record = json.loads(cli("count", "plot", "--out", "out", "--json", "--min-score", "0.01").stdout)
    plain = {"photo": record["photo"], "folder": "plot", "width": 320, "height": 256, "taken": "", "lat": "", "lon": ""}
    row = plain | {"model": record["model"], "quality": "ok"} | record["counts"]
    for key, (low, high) in record["range"].items():
        row |= {f"{key}_low": low, f"{key}_high": high}
    row |= {"level": record["level"], "clusters": len(record["clusters"]), "cover": record["cover"]}
    assert read_csv("out/counts.csv") == [{column: str(value) for column, value in row.items()}]
    assert record["detections"]
    assert record["detections"] == [
        {"box": [float(row[x]) for x in ("x1", "y1", "x2", "y2")], "label": row["label"], "score": float(row["score"])}
        for row in read_csv("out/detections.csv")
    ]


def test_a_southern_position_stays_a_number(cli, read_csv):
    exif = Image.Exif()
    exif[0x8825] = {1: "S", 2: (33.0, 30.0, 0.0), 3: "W", 4: (70.0, 15.0, 0.0)}
    Image.new("RGB", (64, 64)).save("a.jpg", exif=exif)
    cli("count", "a.jpg", "--out", "out")
    [row] = read_csv("out/counts.csv")
    assert (row["lat"], row["lon"]) == ("-33.5", "-70.25")


def test_overlays_show_what_was_counted_whatever_is_listed(cli, add_photos):
    add_photos("a.jpg")
    cli("count", "a.jpg", "--out", "usual")
    cli("count", "a.jpg", "--out", "low", "--min-score", "0.01")
    assert files_under("usual/overlays") == files_under("low/overlays") != {}


def test_no_overlays(cli, add_photos):
    add_photos("a.jpg")
    cli("count", "a.jpg", "--out", "out", "--no-overlays")
    assert set(files_under("out")) == {"counts.csv", "detections.csv", "tidy.csv", "methods.txt"}


def test_a_bad_photo_gets_no_row(cli, add_photos, read_csv):
    add_photos("a.jpg")
    Path("b.jpg").touch()
    assert cli("count", ".", "--out", "out").status == 1
    assert [row["photo"] for row in read_csv("out/counts.csv")] == ["a.jpg"]


def test_every_photo_gets_an_overlay_of_its_own(cli, add_photos):
    long = "ä" * 125
    add_photos(
        "in/a/IMG_1.jpg", "in/b/IMG_1.jpg", "in/蚜虫/Blattläuse 1.JPG", "in/x.png", "in/x.png.jpg", f"in/{long}.png"
    )
    assert cli("count", "in", "--out", "out").status == 0
    expected = {"a/IMG_1.jpg", "b/IMG_1.jpg", "蚜虫/Blattläuse 1.jpg", "x.png.jpg", "x.png-2.jpg", f"{long[:120]}.jpg"}
    assert set(files_under("out/overlays")) == expected


def test_overlays_stay_inside_the_output_folder(cli, add_photos, monkeypatch):
    add_photos("here/a.jpg", "there/b.jpg")
    monkeypatch.chdir("here")
    cli("count", "a.jpg", "../there", "--out", "out")
    assert set(files_under("out/overlays")) == {"here/a.jpg", "there/b.jpg"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_stay_text_in_a_spreadsheet(cli, add_photos, read_csv):
    cells = {
        "=1+1.jpg": "'=1+1.jpg",
        " -1.jpg": "' -1.jpg",
        'a,"b"\r\n.jpg': r'a,"b"\r\n.jpg',
        os.fsdecode(b"\xff.jpg"): r"\xff.jpg",
        "@plot/蚜虫.jpg": "'@plot/蚜虫.jpg",
    }
    add_photos(*cells)
    assert cli("count", ".", "--out", "out", "--min-score", "0.01").status == 0
    for table in ("out/counts.csv", "out/detections.csv"):
        assert Path(table).read_bytes().startswith(codecs.BOM_UTF8)
        assert {row["photo"] for row in read_csv(table)} == set(cells.values())
    assert {row["folder"] for row in read_csv("out/counts.csv")} == {".", "'@plot"}


def test_labels_may_be_any_text(cli, add_photos, read_csv, relabelled_model):
    add_photos("a.jpg")
    run = cli("count", "a.jpg", "--out", "out", "--json", "--model", relabelled_model("width", "=蚜虫"))
    counts, [row] = json.loads(run.stdout)["counts"], read_csv("out/counts.csv")
    assert [row["width"], row["width_count"], row["'=蚜虫"]] == ["320", str(counts["width"]), str(counts["=蚜虫"])]


def test_a_renamed_column_does_not_take_another_labels_name():
    columns = count_columns(["model", "model_count", "model_low"])
    assert len(set(columns)) == len(columns)
    assert list(columns)[9:11] == ["model_count_count", "model_count"]


@pytest.mark.parametrize("out", ["in", "in/out"])
def test_output_among_the_photos_is_never_counted(cli, add_photos, read_csv, leaf_jpeg, out):
    add_photos("in/a.jpg")
    for _ in range(3):
        assert cli("count", "in", "--out", out).status == 0
        assert len(read_csv(f"{out}/counts.csv")) == 1
    assert Path("in/a.jpg").read_bytes() == leaf_jpeg


def test_a_new_run_sets_the_last_one_aside(cli, add_photos, read_csv, relabelled_model):
    add_photos("a.jpg", "b.jpg")
    cli("count", "a.jpg", "--out", "out")
    first = files_under("out")
    cli("count", "b.jpg", "--out", "out", "--model", relabelled_model("thrips", "other"))
    assert [(row["photo"], "thrips" in row) for row in read_csv("out/counts.csv")] == [("b.jpg", True)]
    assert set(files_under("out/overlays")) == {"b.jpg"}
    cli("count", "b.jpg", "--out", "out")
    assert files_under("out/earlier-runs/001") == first
    assert "thrips" in read_csv("out/earlier-runs/002/counts.csv")[0]


@pytest.mark.parametrize("name", ["counts.csv", "detections.csv", "overlays", "overlays/a.jpg"])
def test_foreign_files_are_left_alone(cli, add_photos, leaf_jpeg, name):
    add_photos("a.jpg", f"out/{name}")
    run = cli("count", "a.jpg", "--out", "out")
    assert run.status == 1
    assert "Choose another --out" in run.stderr
    assert files_under("out") == {name: leaf_jpeg}


@pytest.mark.parametrize("out", ["a.jpg", "a.jpg/out"])
def test_an_output_folder_that_cannot_be_made_is_one_clean_line(cli, add_photos, leaf_jpeg, out):
    add_photos("a.jpg")
    run = cli("count", "a.jpg", "--out", out)
    assert (run.status, len(run.stderr.splitlines())) == (1, 1)
    assert Path("a.jpg").read_bytes() == leaf_jpeg


@pytest.mark.skipif(sys.platform == "win32", reason="no file locks")
def test_two_runs_never_share_a_folder(cli, add_photos):
    add_photos("a.jpg")
    with held(Path("out")):
        assert "another run" in cli("count", "a.jpg", "--out", "out").stderr
    assert cli("count", "a.jpg", "--out", "out").status == 0
