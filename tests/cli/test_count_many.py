"""Going on after a stop, Parquet, Ray, and other runtimes."""

import csv
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pyarrow.parquet
import pytest

import greenfly
from greenfly.batch import counting
from greenfly.images.read import read_photo
from greenfly.images.sample import SAMPLE_PATH

# As `sitecustomize`, this runs first in each of Ray's Python processes, and stops whatever would leave the computer.
LOOPBACK_ONLY = """
import os, sys

def watch(event, arguments):
    host = {"socket.connect": lambda: arguments[1][0], "socket.getaddrinfo": lambda: arguments[0]}.get(event, str)()
    if str(host) not in ("", "None", "localhost", "::1", "/") and not str(host).startswith("127."):
        with open(os.path.join(os.path.dirname(__file__), "attempts"), "a") as log:
            print(event, arguments, file=log)
        raise PermissionError(event)

sys.addaudithook(watch)
"""


@pytest.fixture
def photos(leaves, tmp_path):
    (tmp_path / "photos").mkdir()
    return [Path(shutil.copy(leaf.photo, tmp_path / "photos")) for leaf in leaves[:10]]


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def stopped(cli, photos, monkeypatch):
    """A run that was stopped at its seventh photo, and the names of the photos that are read after that."""
    read, stops = [], [True]

    def reading(path):
        if path.name == "06.jpg" and stops:
            raise KeyboardInterrupt
        read.append(path.name)
        return read_photo(path)

    monkeypatch.setattr(counting, "read_photo", reading)
    assert cli("count", "photos", "--out", "out", "--min-score", 0.1).status == 130
    stops.clear()
    read.clear()
    return read


def test_a_stopped_run_goes_on_and_counts_changed_photos_again(cli, stopped, photos, leaves):
    photos[1].write_bytes(leaves[20].photo.read_bytes())
    Path("out/overlays/02.jpg").unlink()
    resumed = cli("count", "photos", "--out", "out", "--min-score", 0.1, "--json")
    assert sorted(stopped) == [f"0{number}.jpg" for number in (1, 2, 6, 7, 8, 9)]
    assert "4 photos are counted already" in resumed.stderr
    assert resumed.stdout == cli("count", "photos", "--out", "whole", "--min-score", 0.1, "--json").stdout
    assert files_in("out") == files_in("whole")


@pytest.mark.parametrize("options", [(), ("--min-score", 0.1, "--levels", "0.1,0.2,0.3")])
def test_other_settings_start_anew(cli, stopped, options):
    cli("count", "photos", "--out", "out", *options)
    assert len(stopped) == 10
    assert len(Path("out/earlier-runs/001/counts.csv").read_text().splitlines()) == 7


def test_other_photos_at_the_same_path_do_not_overwrite_a_stopped_run(cli, stopped, photos, leaves):
    before = Path("out/counts.csv").read_bytes()
    for photo, leaf in zip(photos, leaves[20:], strict=False):
        photo.write_bytes(leaf.photo.read_bytes())
    cli("count", "photos", "--out", "out", "--min-score", 0.1)
    assert Path("out/earlier-runs/001/counts.csv").read_bytes() == before


def test_a_stopped_runs_parquet_does_not_outlast_it(cli, stopped):
    Path("out/counts.parquet").write_text("six rows")
    assert "6 photos are counted already" in cli("count", "photos", "--out", "out", "--min-score", 0.1).stderr
    assert not Path("out/counts.parquet").exists()


def test_parquet_holds_the_same_tables(cli, photos):
    cli("count", "photos", "--out", "out", "--parquet")
    for name in ("counts", "detections"):
        rows = pyarrow.parquet.read_table(f"out/{name}.parquet").to_pylist()
        as_text = [{column: "" if value is None else str(value) for column, value in row.items()} for row in rows]
        assert as_text == list(csv.DictReader(Path(f"out/{name}.csv").read_text("utf-8-sig").splitlines()))


def test_ray_gives_the_same_rows_though_a_worker_is_killed_and_stays_on_loopback(cli, photos, tmp_path):
    for number in range(54):
        shutil.copy(photos[number % 10], tmp_path / f"photos/copy-{number}.jpg")
    (tmp_path / "photos/broken.jpg").write_text("words")
    (tmp_path / "sitecustomize.py").write_text(LOOPBACK_ONLY)
    local = cli("count", "photos", "--json", "--out", "here")
    command = [sys.executable, "-m", "greenfly", "count", "--ray", "photos", "--json", "--out", "there"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as driver:
        deadline = threading.Timer(300, driver.terminate)  # A cluster that is stuck would wait for ever.
        deadline.daemon = True
        deadline.start()
        first = driver.stdout.readline()
        family = driver.children(recursive=True)
        listening = {each.laddr.ip for own in family for each in own.net_connections() if each.status == "LISTEN"}
        next(own for own in family if "ray::MapBatches" in " ".join(own.cmdline())).kill()
        assert first + driver.stdout.read() == local.stdout
        deadline.cancel()
    assert (driver.returncode, files_in("there")) == (1, files_in("here"))
    assert listening <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert not (tmp_path / "attempts").exists(), (tmp_path / "attempts").read_text()


@pytest.mark.parametrize("device", ["cuda", "intel-gpu"])
def test_a_gpu_counts_like_the_processor_or_says_why_not(cli, device):
    run = cli("count", "--sample", "--json", "--device", device)
    if run.status:
        assert "--device cpu" in run.stderr
    else:
        assert json.loads(run.stdout)["counts"]["aphid"] == pytest.approx(
            greenfly.load().count(SAMPLE_PATH).counts["aphid"], abs=2
        )
