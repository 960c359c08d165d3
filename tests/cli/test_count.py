import json
import os
import sys
from pathlib import Path

import pytest

import greenfly


def records(run):
    return [json.loads(line) for line in run.stdout.splitlines()]


def test_the_table_has_a_row_a_photo_and_their_total(cli, add_photos):
    add_photos("plot/b.jpg", "plot/deeper/a.JPG")
    run = cli("count", "plot")
    header, first, second, _, total = (line.split() for line in run.stdout.splitlines())
    assert (run.status, run.stderr) == (0, "")
    assert header == ["photo", "aphid", "range", "insect", "range", "level"]
    assert [Path(first[0]), Path(second[0])] == [Path("plot/b.jpg"), Path("plot/deeper/a.JPG")]
    assert total == ["total,", "2", "photos", *(str(2 * int(number)) for number in first[1:-1:2])]


def test_json_is_the_record_that_python_gives(cli, add_photos):
    add_photos("a.jpg")
    assert records(cli("count", "a.jpg", "--json", "--out", "out")) == [greenfly.load().count("a.jpg").to_record()]


def test_min_score_changes_what_is_listed_and_not_the_counts(cli, add_photos):
    add_photos("a.jpg")
    [usual], [low] = (records(cli("count", "a.jpg", "--json", *more)) for more in ([], ["--min-score", "0.01"]))
    assert low["counts"] == usual["counts"]
    assert len(low["detections"]) > len(usual["detections"]) == sum(usual["counts"].values())


@pytest.mark.parametrize("out", [[], ["--out", "out"]])
def test_bad_photos_are_named_and_the_rest_are_counted(cli, add_photos, leaf_jpeg, out):
    add_photos("in/a.jpg", "in/z.jpg")
    bad = {"cut.jpg": leaf_jpeg[: len(leaf_jpeg) // 2], "empty.jpg": b"", "text.png": b"not a picture"}
    for name, content in (bad | {"._a.jpg": b"x", ".DS_Store": b"x", "Thumbs.db": b"x"}).items():
        Path("in", name).write_bytes(content)
    run = cli("count", "in", "missing.jpg", "--json", *out)
    errors = [line for line in run.stderr.splitlines() if line.startswith("greenfly: ")]
    assert run.status == 1
    assert [Path(record["photo"]).name for record in records(run)] == ["a.jpg", "z.jpg"]
    assert all(name in error for name, error in zip([*bad, "missing.jpg"], errors, strict=True))


def test_nothing_readable_gives_no_total_of_zero(cli):
    run = cli("count", "missing.jpg")
    assert (run.status, run.stdout) == (1, "")


def test_a_folder_without_photos_is_an_error(cli):
    Path("bare").mkdir()
    assert cli("count", "bare") == (1, "", "greenfly: bare: no photos found. Is this the right folder?\n")


def test_a_foreign_model_is_one_clean_line(cli, add_photos):
    add_photos("a.jpg")
    run = cli("count", "a.jpg", "--model", "a.jpg", "--out", "out")
    assert (run.status, run.stdout, len(run.stderr.splitlines())) == (1, "", 1)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "words", [[], ["a.jpg", "--sample"], ["a.jpg", "--min-score", "2"], ["a.jpg", "--min-score", "nan"]]
)
def test_wrong_usage_exits_with_2(cli, words):
    assert cli("count", *words)[:2] == (2, "")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_stay_text_in_a_terminal(cli, add_photos):
    add_photos("[bold]a.jpg", "b\x1b[2J\n.jpg", os.fsdecode(b"c\xff.jpg"), "蚜虫.jpg")
    Path("d\x1b[2J.jpg").touch()
    run = cli("count", ".")
    names = [line.split()[0] for line in run.stdout.splitlines()[1:5]]
    assert names == ["[bold]a.jpg", r"b\x1b[2J\n.jpg", r"c\xff.jpg", "蚜虫.jpg"]
    assert r"d\x1b[2J.jpg" in run.stderr
    assert all(Path(record["photo"]).exists() for record in records(cli("count", ".", "--json")))


def test_the_sample_is_counted_and_drawn(cli, read_csv):
    run = cli("count", "--sample", "--out", "out")
    assert run.status == 0
    assert "rendered" in run.stderr
    assert int(read_csv("out/counts.csv")[0]["aphid"]) > 0
    assert Path("out/overlays/sample.jpg").is_file()


def test_version(cli):
    assert cli("--version").stdout.startswith("greenfly 0.")
