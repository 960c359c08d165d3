import importlib.util
import json
import re
import subprocess
import sys
import time
from dataclasses import replace

import pytest

import greenfly
from greenfly.core.model import BUNDLED_MODEL, read_model, write_model


@pytest.fixture(autouse=True)
def few_quantising_examples(monkeypatch):
    """Rendered leaves are all alike."""
    monkeypatch.setattr("greenfly.train.run._QUANTISING_PIXELS", 0)


def test_a_new_label_is_learned_and_a_run_that_adds_nothing_hands_back_its_start(cli, add_set, leaves, tmp_path):
    add_set("first", slice(36), label="mummy")
    run = cli("train", "first", "--out", "one.greenfly", "--steps", 40)
    assert run.status == 0, run.stderr
    assert "bundled" not in run.stdout
    assert read_model(tmp_path / "one.greenfly").card.labels == ("aphid", "insect", "mummy")
    assert sorted(path.name for path in tmp_path.glob("one.*")) == ["one.greenfly", "one.greenfly.html"]
    counter = greenfly.load(tmp_path / "one.greenfly")
    results = [counter.count(leaf.photo) for leaf in leaves[36:]]
    assert [result.counts["mummy"] for result in results] == pytest.approx(
        [len(leaf.boxes) for leaf in leaves[36:]], abs=1
    )
    assert {label for label, ends in results[0].range.items() if ends} == {"mummy", "all"}
    assert re.search(r"validation: .*ap50 [\d.]+ \([\d.]+ to [\d.]+\)", cli("info", "one.greenfly").stdout)

    add_set("second", slice(2))
    run = cli("train", "second", "--out", "two.greenfly", "--steps", 1)
    assert "The run was too short" in run.stdout
    assert "is better" not in run.stdout
    start, one, two = read_model(), read_model(tmp_path / "one.greenfly"), read_model(tmp_path / "two.greenfly")
    assert replace(two, card=start.card, path=start.path) == start
    assert {"sorghum", "first"} <= {credit.name for credit in one.card.data}
    assert start.id in one.card.started_from
    assert start.learned_from < one.learned_from


def test_a_killed_run_goes_on_and_a_finished_one_says_so(cli, add_set, tmp_path):
    add_set("set")
    small = replace(read_model(), modes={}, encoder=b"", verifier=b"")
    write_model(replace(small, plan=replace(small.plan, any_camera=False)), tmp_path / "small")
    words = ["train", "set", "--out", "model", "--start", "small", "--steps", "12"]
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
    assert "starting model" in resumed.stdout
    assert "at 12 of about" in resumed.stdout
    assert "The photos were too few" in resumed.stdout
    assert json.loads(cli("count", "--sample", "--json", "--model", "model").stdout)["range"]["aphid"]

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
