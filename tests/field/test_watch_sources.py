"""Sources that restart, begin in the dark, reuse names, or are not what they seem."""

import io
import json
import os
import time
from pathlib import Path

import pytest

import greenfly
from greenfly.field import sources
from greenfly.field.nozzle import Boom
from greenfly.field.signals import nozzle_signals
from greenfly.field.watch import Watcher
from greenfly.images.sample import render_leaf


def test_a_strip_goes_off_though_the_senders_times_begin_anew(tmp_path, long_leaf, write_video):
    infested = long_leaf[0][:, :320]
    clean = infested.copy()
    clean[:, 150:] = render_leaf(width=320, height=260, aphids=0, seed=1)[0][:, 150:]
    parts = [([infested] * 3, [9000, 9040, 9080]), ([clean] * 8, None)]
    clips = (write_video(io.BytesIO(), *part, format="mpegts").getvalue() for part in parts)
    (tmp_path / "a.ts").write_bytes(b"".join(clips))
    *signals, _ = nozzle_signals(greenfly.load(), [tmp_path / "a.ts"], Boom(2, "density", on=1))
    assert (signals[0].strips[1], signals[-1].strips[1]) == ("spray", "off")
    assert signals[-1].time == pytest.approx(0.4, abs=0.1)


@pytest.mark.parametrize("address", ["robot:s3cret@cam/a", "rtsp:/robot:s3cret@cam/a", "cam/video?pwd=s3cret"])
def test_a_mistyped_address_keeps_its_password(cli, address):
    run = cli("watch", address)
    assert (run.status, "s3cret" in run.stdout + run.stderr) == (1, False)


def test_an_unknown_codec_is_explained(cli, long_leaf, write_video):
    video = write_video(Path("a.mkv"), [long_leaf[0][:, :320]])
    video.write_bytes(video.read_bytes().replace(b"V_MPEG4/ISO/AVC", b"V_OTHER/ISO/ABC"))
    assert "cannot be decoded" in cli("watch", video).stderr


@pytest.mark.skipif(os.name != "posix", reason="no pipes or devices as paths")
def test_a_pipe_is_refused_and_a_link_leads_to_its_camera(cli, monkeypatch):
    class Unplugged:
        def set(self, *_):
            pass

        def read(self):
            return False, None

        def release(self):
            pass

    monkeypatch.setattr("cv2.VideoCapture", lambda _: Unplugged())
    Path("front").symlink_to("/dev/video77")
    assert "gives no picture" in cli("watch", "front").stderr
    os.mkfifo("pipe")
    assert "it is a pipe" in cli("watch", "pipe").stderr


def test_a_dark_start_is_no_break_and_a_dark_camera_has_no_total(cli, long_leaf, write_video):
    lit = long_leaf[0][:, :320]
    write_video("dawn.mp4", [lit * 0] * 3 + [lit] * 5)
    write_video("night.mp4", [lit * 0] * 3)
    dawn, night = json.loads(cli("watch", "dawn.mp4", "night.mp4", "--json").stdout.splitlines()[-1])["sources"]
    assert (dawn["breaks"], dawn["total"]["aphid"] > 0, night["total"]["aphid"]) == (0, True, None)


def test_a_new_photo_under_a_used_name_counts_and_a_touched_one_does_not(tmp_path, leaves, monkeypatch):
    monkeypatch.setattr(sources, "SETTLED_SECONDS", 0.05)
    monkeypatch.setattr(sources, "_POLL_SECONDS", 0.02)
    photo = tmp_path / "latest.jpg"
    photo.write_bytes(leaves[0].photo.read_bytes())
    os.utime(photo, (0, time.time() + 3600))
    with Watcher(greenfly.load(), [tmp_path], seconds=5) as watch:
        events = iter(watch)
        first = next(events)
        photo.touch()
        time.sleep(0.3)
        photo.write_bytes(leaves[1].photo.read_bytes())
        second = next(events)
    assert first.frame.arrived < time.time()
    assert second.result.counts == greenfly.load().count(leaves[1].photo).counts != first.result.counts


def test_tags_in_another_encoding_do_not_matter(cli, long_leaf, write_video):
    video = write_video(Path("a.mkv"), [long_leaf[0][:, :320]])
    video.write_bytes(video.read_bytes().replace(b"Lavf", b"L\xe4vf"))
    assert cli("watch", video).status == 0
