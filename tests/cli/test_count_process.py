"""What only a real process shows: signals, pipes, terminals and a full disk."""

import contextlib
import json
import os
import signal
import subprocess
import sys

import pytest
from PIL import Image

pty = pytest.importorskip("pty", reason="needs POSIX")
resource = pytest.importorskip("resource", reason="needs POSIX")

# More records than a pipe holds, so the run cannot end before the test has acted.
MANY = [f"in/{index:03}{'x' * 150}.jpg" for index in range(300)]


@pytest.fixture
def start(tmp_path):
    def popen(*arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": tmp_path} | options
        return subprocess.Popen([sys.executable, "-m", "greenfly", "count", *arguments], **options)

    return popen


def hear_ctrl_c():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a test run in the background inherits "ignore"


def assert_whole(out, read_csv):
    rows, detections = read_csv("out/counts.csv"), read_csv("out/detections.csv")
    assert 0 < len(rows) < len(MANY)
    assert all(None not in row.values() for row in rows + detections)
    assert all(table.read_bytes().endswith(b"\n") for table in out.glob("*.csv"))
    for row in rows:
        assert sum(found["photo"] == row["photo"] for found in detections) >= int(row["aphid"]) + int(row["insect"])
    for overlay in out.glob("overlays/*.jpg"):
        with Image.open(overlay) as image:
            image.load()


@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_an_interrupted_run_leaves_whole_files(start, add_photos, read_csv, tmp_path, name, status):
    add_photos(*MANY)
    process = start("in", "--out", "out", "--json", preexec_fn=hear_ctrl_c)
    for _ in range(3):
        process.stdout.readline()
    process.send_signal(signal.Signals[name])
    assert process.communicate()[1] == ""
    assert process.returncode == status
    assert_whole(tmp_path / "out", read_csv)
    assert len(list(tmp_path.glob("out/overlays/*.jpg"))) >= len(read_csv("out/counts.csv")) >= 3

    again = start(MANY[0], "--out", "out")
    again.communicate()
    assert again.returncode == 0
    assert len(read_csv("out/earlier-runs/001/counts.csv")) >= 3


def test_a_full_disk_leaves_whole_rows(start, add_photos, read_csv, tmp_path):
    add_photos(*MANY)
    process = start(
        *("in", "--out", "out", "--no-overlays"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (80_000, 80_000)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    [error] = process.communicate()[1].splitlines()
    assert "cannot be written" in error
    assert_whole(tmp_path / "out", read_csv)


def test_a_closed_pipe_ends_the_run_quietly(start, add_photos):
    add_photos(*MANY)
    with start("in", "--json") as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == ""


def test_a_terminal_gets_a_bar_while_records_go_to_the_pipe(start, add_photos):
    add_photos("a.jpg")
    screen, terminal = pty.openpty()
    process = start("a.jpg", "--json", stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # Linux reports the end of a terminal as an error
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert b"Counting" in shown
    assert json.loads(process.communicate()[0])["photo"] == "a.jpg"


def test_a_name_need_not_fit_the_terminals_encoding(start, add_photos):
    add_photos("蚜.jpg")
    assert r"\u869c.jpg" in start(".", env=os.environ | {"PYTHONIOENCODING": "ascii"}).communicate()[0]
