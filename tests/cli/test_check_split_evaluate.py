"""The commands that check, split and score labelled photos."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from greenfly.core.sample import Sample
from greenfly.data.read import read_dataset
from greenfly.data.write import write_dataset
from greenfly.images.sample import render_leaf


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder, samples = tmp_path_factory.mktemp("leaves"), []
    for seed in range(5):
        pixels, boxes = render_leaf(320, 256, 3 + seed, 24, seed)
        Image.fromarray(pixels).save(photo := folder / f"{seed}.jpg", quality=92)
        samples.append(Sample(photo, 320, 256, boxes, {"light": "sun" if seed % 2 else "shade"}))
    write_dataset(samples, ["aphid"], folder / "data", "coco", folders=["train"] * 4 + ["test"])
    return folder / "data"


@pytest.fixture(autouse=True)
def data(original, tmp_path):
    return shutil.copytree(original, tmp_path / "data")


def names_in(folder):
    return sorted(sample.photo.stem for sample in read_dataset(folder).samples)


def cut_short(photo):
    photo.write_bytes(photo.read_bytes()[:3000])


def test_check_counts_and_draws(cli):
    record = json.loads(cli("data", "check", "data", "--json", "--out", "data/sheets").stdout)
    assert (record["photos"], record["boxes_by_label"], record["faults"]) == (5, {"aphid": 25}, [])
    assert sum(size["boxes"] for size in record["sizes"]) == 25
    assert Image.open("data/sheets/contact-sheet-001.jpg").width > 5 * 320
    assert "Faults: 0" in cli("data", "check", "data").stdout  # the sheet is no unlabelled photo


def test_check_lists_faults_by_file(cli, data):
    coco = json.loads((data / "train/annotations.json").read_text())
    first = coco["annotations"][0]
    x, y, width, height = first["bbox"]
    for number, box in enumerate([[x + 0.3, y, width, height], [310, 0, 20, 20]], 1000):
        coco["annotations"].append(first | {"id": number, "bbox": box})
    (data / "train/annotations.json").write_text(json.dumps(coco))
    cut_short(data / "train/1.jpg")
    (data / "train/2.jpg").unlink()
    shutil.copy(data / "train/3.jpg", data / "test/4.jpg")
    faults = json.loads(cli("data", "check", "data", "--json").stdout)["faults"]
    assert {(Path(fault["file"]).name, fault["kind"]) for fault in faults} >= {
        ("0.jpg", "duplicated"),
        ("1.jpg", "unreadable"),
        ("3.jpg", "near-duplicate across parts"),
        ("annotations.json", "missing photo"),
        ("annotations.json", "out of bounds"),
    }


def test_split_leaves_the_test_folder_out_and_overwrites_nothing(cli):
    assert cli("data", "split", "data", "--out", "parts").status == 0
    assert [len(names_in(f"parts/{part}")) for part in ("train", "val", "test")] == [2, 1, 1]
    assert names_in("parts") == ["0", "1", "2", "3"]
    assert "never overwritten" in cli("data", "split", "data", "--out", "parts").stderr


def test_each_fold_is_a_data_set(cli):
    assert cli("data", "split", "data", "--out", "folds", "--folds", 2, "--group", "light", "--to", "voc").status == 0
    assert sorted([names_in("folds/fold-1/test"), names_in("folds/fold-2/test")]) == [["0", "2"], ["1", "3"]]
    assert names_in("folds/fold-1/train") == names_in("folds/fold-2/test")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--group", "light"], "only 2 of 3 parts"),
        (["--stratify", "view"], "no column 'view'"),
        (["--ratios", "most"], "like 8:1:1"),
        (["--ratios", "1:1", "--folds", 2], "not both"),
    ],
)
def test_a_split_that_cannot_be_made_writes_nothing(cli, options, message):
    run = cli("data", "split", "data", "--out", "parts", *options)
    assert run.status
    assert message in run.stderr
    assert not Path("parts").exists()


def test_evaluate_agrees_with_count_and_goes_past_a_broken_photo(cli, data):
    cut_short(data / "train/1.jpg")
    run = cli("evaluate", "data/train", "--json", "--by", "light")
    record = json.loads(run.stdout)
    counted = map(json.loads, cli("count", "data/train", "--json").stdout.splitlines())
    expected = [each["counts"]["aphid"] for each in counted if each["quality"] == "ok"]
    assert [each["counted"] for each in record["by_photo"]] == expected
    assert (run.status, len(record["unreadable"])) == (1, 1)
    assert "shade" in record["by_column"]["light"]


def test_a_report_replaces_only_a_report(cli):
    assert "At best F1" in cli("evaluate", "data/test", "--out", "report.html").stdout
    assert cli("evaluate", "data/test", "--out", "report.html").status == 0
    assert "left alone" in cli("evaluate", "data/test", "--out", "data/test/annotations.json").stderr
