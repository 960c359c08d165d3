import importlib.util
import json
import subprocess
import sys
import time

import pytest

import greenfly
from greenfly.core.model import BUNDLED_MODEL, read_model


def test_a_new_label_is_learned_and_training_goes_on_from_the_file_alone(cli, add_set, leaves, tmp_path):
    add_set("first", slice(36), label="mummy")
    run = cli("train", "first", "--out", "one.greenfly", "--steps", 40)
    assert run.status == 0, run.stderr
    assert "bundled" not in run.stdout
    assert sorted(path.name for path in tmp_path.glob("one.*")) == ["one.greenfly", "one.greenfly.html"]
    counter = greenfly.load(tmp_path / "one.greenfly")
    results = [counter.count(leaf.photo) for leaf in leaves[36:]]
    assert [result.counts["mummy"] for result in results] == pytest.approx(
        [len(leaf.boxes) for leaf in leaves[36:]], abs=1
    )
    assert set(results[0].range) == {"mummy", "all"}

    add_set("second", slice(30, 40), label="mummy")
    assert cli("train", "second", "--out", "two.greenfly", "--start", "one.greenfly", "--steps", 1).status == 0
    one, two = (read_model(tmp_path / name) for name in ("one.greenfly", "two.greenfly"))
    assert two.card.scores["validation"]["ap50"] > 0.9
    assert one.id in two.card.started_from
    assert {"sorghum", "first", "second"} <= {credit.name for credit in two.card.data}
    assert one.learned_from < two.learned_from


def test_a_killed_run_goes_on_and_a_finished_one_says_so(cli, add_set, tmp_path):
    add_set("set")
    words = ["train", "set", "--out", "model", "--steps", "12"]
    with subprocess.Popen(
        [sys.executable, "-m", "greenfly", *words], cwd=tmp_path, stderr=subprocess.DEVNULL
    ) as process:
        while not (tmp_path / "model.checkpoint").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "model").exists()

    other = cli(*words, "--seed", 1)
    assert (other.status, "other photos, labels or settings" in other.stderr) == (1, True)

    resumed = cli(*words)
    assert "Going on from the checkpoint" in resumed.stderr
    assert "new model" in resumed.stdout
    assert "bundled model" in resumed.stdout
    assert "a range needs 9 validation photos" in resumed.stdout
    assert json.loads(cli("info", "model", "--json").stdout)["steps"] == 12
    assert json.loads(cli("count", "--sample", "--json", "--model", "model").stdout)["range"] is None

    finished = (tmp_path / "model").read_bytes()
    again = cli(*words)
    assert (again.status, "This run is finished" in again.stdout) == (0, True)
    assert (tmp_path / "model").read_bytes() == finished


@pytest.mark.parametrize("content", [BUNDLED_MODEL.read_bytes(), b"my notes"], ids=["model", "other file"])
def test_nothing_is_overwritten_unasked(cli, add_set, tmp_path, content):
    add_set("set")
    (tmp_path / "model").write_bytes(content)
    assert cli("train", "set", "--out", "model").status == 1
    assert (tmp_path / "model").read_bytes() == content


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ({"boxes": slice(0)}, [], "no objects at all"),
        ({"photos": slice(1)}, [], "a single labelled photo"),
        ({"label": "all"}, [], "kept for the total"),
        ({}, ["--arch", "yolo99"], "Choose from: greenfly"),
        ({}, ["--group", "folder"], "none can be held out"),
    ],
)
def test_what_cannot_be_learned_is_refused_before_training(cli, add_set, tmp_path, kind, options, message):
    add_set("set", **kind)
    run = cli("train", "set", "--out", "model", *options)
    assert (run.status, message in run.stderr) == (1, True)
    assert not list(tmp_path.glob("model*"))


def test_a_test_folder_is_refused(cli, add_set):
    add_set("set/test")
    assert "kept for scoring" in cli("train", "set/test", "--out", "model").stderr


def test_without_the_extra_it_prints_the_install_command(cli, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert "pip install '.[train]'" in cli("train", "set", "--out", "model").stderr
