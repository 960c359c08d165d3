"""What cameras and phones really give: raw streams, mirrors, HDR and their full size."""

import io
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from fractions import Fraction
from itertools import takewhile
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

import greenfly
from greenfly.field import cameras, sources
from greenfly.field.recording import Recording
from greenfly.field.video import Video
from greenfly.field.watch import Notice, Watcher

QUIET = "log-level=0:pools=none"


def encode(target, pictures, codec, form, rate, options=None):
    with av.open(str(target), "w", format=form) as container:
        stream = container.add_stream(codec, rate, options or {})
        stream.height, stream.width = pictures[0].shape[:2]
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")))
        container.mux(stream.encode(None))
    return target


def frames_of(path, fps=None):
    return list(Video(str(path), "a", True, fps).frames())


def records(run):
    return [json.loads(line) for line in run.stdout.splitlines()[:-1]]


@pytest.mark.parametrize("rate", [10, 60, Fraction(30000, 1001)])
@pytest.mark.parametrize(
    ("codec", "form", "options"),
    [("h264", "h264", {}), ("hevc", "hevc", {"x265-params": QUIET}), ("mpeg4", "m4v", {})],
)
def test_a_raw_stream_has_the_rate_that_it_states(tmp_path, long_leaf, codec, form, options, rate):
    path = encode(tmp_path / f"a.{form}", [long_leaf[0][:64, :64]] * 6, codec, form, rate, options)
    assert [each.time for each in frames_of(path)] == pytest.approx(np.arange(6) / float(rate))
    assert frames_of(path, fps=2)[-1].time == 2.5


@pytest.mark.parametrize(
    ("name", "codec", "form", "options"),
    [
        ("a.mjpeg", "mjpeg", "mjpeg", {}),
        ("a.mjpg", "mjpeg", "mpjpeg", {}),
        ("a.hevc", "hevc", "hevc", {"x265-params": f"{QUIET}:vui-timing-info=0"}),
    ],
)
def test_a_rate_that_is_not_stated_is_asked_for_where_time_matters(cli, long_leaf, name, codec, form, options):
    encode(name, [long_leaf[0][:, :320]] * 4, codec, form, 10, options)
    for words in (["--json"], ["--strips", 2], ["--seconds", 1], ["--out", "out"]):
        run = cli("watch", name, "--fast", *words)
        assert (run.status, "--fps 30" in run.stderr, run.stdout) == (1, True, "")
    assert [each["time"] for each in records(cli("watch", name, "--fast", "--json", "--fps", 10))] == [0, 0.1, 0.2, 0.3]
    plain = cli("watch", name, "--fast")
    assert (plain.status, "frame 0" in plain.stdout, "total: " in plain.stdout) == (0, True, True)


@pytest.mark.parametrize("words", [("--fps", 0), ("--fps", "nan"), ("--size", "big"), ("--size", "0x0")])
def test_a_senseless_rate_or_size_is_refused(cli, long_leaf, write_video, words):
    run = cli("watch", write_video("a.mp4", [long_leaf[0][:64, :64]]), *words)
    assert (run.status > 0, run.stdout) == (True, "")


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_mirrored_video_is_shown_as_a_player_shows_it(tmp_path, long_leaf, write_video, degrees, mirrored):
    stored = long_leaf[0][:64, :96]
    path = write_video(tmp_path / "a.mp4", [stored] * 2)
    turn = np.rint(cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2].T * (-1 if mirrored else 1, 1))
    matrix = np.diag([0, 0, 1 << 30])
    matrix[:2, :2] = turn * 65536
    data = bytearray(path.read_bytes())
    at = data.index(b"tkhd") + 44
    data[at : at + 36] = matrix.astype(">i4").tobytes()
    path.write_bytes(data)
    shown = np.rot90(stored, degrees // 90)[:, :: -1 if mirrored else 1]
    for frame in frames_of(path):
        assert frame.size == shown.shape[1::-1]
        assert np.abs(frame.photo().pixels.astype(int) - shown).mean() < 4
        assert np.corrcoef(frame.grey(96).ravel(), shown[..., 1].ravel())[0, 1] > 0.9


@pytest.mark.parametrize("curve", ["arib-std-b67", "smpte2084"])
def test_hdr_gives_back_the_colours_that_ffmpeg_made_it_from(tmp_path, long_leaf, curve):
    if not shutil.which("ffmpeg") or b"zscale" not in subprocess.check_output(["ffmpeg", "-v", "0", "-filters"]):
        pytest.skip("no ffmpeg with zscale")
    leaf = long_leaf[0][:, :320]
    cv2.imwrite(str(tmp_path / "a.png"), leaf[..., ::-1])
    to_hdr = f"zscale=tin=bt709:pin=bt709:min=gbr:rin=full:t={curve}:p=bt2020:m=bt2020nc:r=tv:npl=203:agamma=0"
    command = f"ffmpeg -v error -i a.png -vf format=gbrp,{to_hdr},format=yuv420p10le -c:v libx265 -x265-params"
    subprocess.run([*command.split(), f"{QUIET}:lossless=1", "a.mov"], cwd=tmp_path, check=True)
    (frame,) = frames_of(tmp_path / "a.mov")
    assert np.abs(frame.photo().pixels.astype(int) - leaf).mean() < 4


@pytest.mark.parametrize(("curve", "signals"), [(18, (0, 0.38, 0.75, 1)), (16, (0, 0.38, 0.58, 0.75))])
def test_hdr_greys_come_out_at_the_levels_of_ordinary_video(tmp_path, curve, signals):
    """Black, an 18% grey card and white paper by ITU-R BT.2408, and a highlight."""
    planes = np.full((96, 64), 512, np.uint16)
    planes[:64] = np.repeat(np.rint(64 + 876 * np.array(signals)), 16)
    with av.open(str(tmp_path / "a.mov"), "w") as container:
        stream = container.add_stream("hevc", 30, {"x265-params": f"{QUIET}:lossless=1"})
        stream.width, stream.height, stream.pix_fmt = 64, 64, "yuv420p10le"
        codec, frame = stream.codec_context, av.VideoFrame(64, 64, "yuv420p10le")
        codec.color_trc, codec.color_primaries, codec.colorspace = curve, 9, 9
        for plane, rows in zip(frame.planes, (planes[:64], planes[64:80], planes[80:]), strict=True):
            plane.update(rows.tobytes())
        for number in range(4):
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    black, grey, white, highlight = frames_of(tmp_path / "a.mov")[0].photo().pixels[32, 8::16, 1].tolist()
    assert (black, grey) == pytest.approx((0, 255 * (26 / 203) ** (1 / 2.4)), abs=3)
    assert 225 < white < highlight


@pytest.mark.skipif(sys.platform != "linux", reason="Linux's drivers")
def test_a_camera_gives_its_full_size_and_a_queued_frame_keeps_its_age(cli, long_leaf, monkeypatch):
    class Camera:
        def __init__(self, _):
            self.asked = {cv2.CAP_PROP_FRAME_WIDTH: 160}
            self.set = self.asked.__setitem__

        def read(self):
            time.sleep(0.02)
            width = min((160, 320, 480), key=lambda each: abs(each - self.asked[cv2.CAP_PROP_FRAME_WIDTH]))
            return True, long_leaf[0][: width // 2, :width, ::-1]

        def get(self, _):
            return 1000 * (time.monotonic() - 2)

        def release(self):
            pass

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    watch = ("watch", 0, "--fast", "--seconds", 0.3)
    assert records(cli(*watch, "--json"))[0]["width"] == 480
    assert records(cli(*watch, "--json", "--size", "320x160"))[0]["width"] == 320
    assert {each["cause"] for each in records(cli(*watch, "--strips", 2)) if each["frame"] is not None} == {"late"}


RPICAM = """\
import os, sys, time
if "--list-cameras" in sys.argv:
    print("Available cameras\\n-----------------\\n0 : imx708 [320x260 10-bit RGGB] (/base/soc/i2c0mux/imx708@1a)")
    print("    Modes: 'SRGGB10_CSI2P' : 160x130 [120.13 fps - (0, 0)/320x260 crop]")
    sys.exit()
given = dict(zip(sys.argv, sys.argv[1:]))
assert (given["--codec"], given["--output"], given["--timeout"]) == ("mjpeg", "-", "0")
picture = open(given["--width"] + "x" + given["--height"] + ".jpg", "rb").read()
print(os.getpid(), file=open("started", "a"), flush=True)
for _ in range(30):
    os.write(1, picture)
    time.sleep(0.02)
time.sleep(30)
"""


@pytest.mark.skipif(os.name != "posix", reason="the stand-in is a script")
def test_a_ribbon_camera_is_read_through_its_program_which_is_restarted_if_it_hangs(cli, long_leaf, monkeypatch):
    monkeypatch.setenv("PATH", str(Path.cwd()))
    monkeypatch.setattr(cameras, "TIMEOUT_SECONDS", 0.5)
    assert "apt install rpicam-apps" in cli("watch", "rpicam").stderr
    Path("rpicam-vid").write_text(f"#!{sys.executable} -S\n{RPICAM}")
    Path("rpicam-vid").chmod(0o755)
    assert "shows no camera 1" in cli("watch", "rpicam:1").stderr
    assert "gives no picture" in cli("watch", "rpicam").stderr
    leaf, counter = long_leaf[0][:, :320], greenfly.load(fast=True)
    cv2.imwrite("320x260.jpg", leaf[..., ::-1])
    with Watcher(counter, ["rpicam"], seconds=20) as watch:
        first, *_ = takewhile(lambda event: not isinstance(event, Notice), watch)
    assert (first.frame.size, len(watch.summaries["rpicam"].gaps)) == ((320, 260), 1)
    assert first.result.counts["aphid"] == pytest.approx(counter.count(leaf).counts["aphid"], abs=1)
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("started").read_text().split()[0]), 0)


def test_each_promised_kind_of_address_is_known_to_ffmpeg_and_srt_has_a_way_out(cli, monkeypatch):
    monkeypatch.setattr("greenfly.field.video.TIMEOUT_SECONDS", 0.05)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        where = f"127.0.0.1:{ours.getsockname()[1]}"
        for scheme in set(sources._SCHEMES) - {"udp", "rtp"}:
            with pytest.raises(greenfly.GreenflyError, match=r"refused|timed out|exit"):
                Video(f"{scheme}://{where}/a", "a", is_file=False)
        run = cli("watch", f"srt://{where}?passphrase=s3cret")
    assert (run.status, "relay it" in run.stderr, "s3cret" in run.stderr) == (1, True, False)


def test_at_any_moment_the_video_on_disk_plays_nearly_all(tmp_path, long_leaf, write_video):
    counter, clip = greenfly.load(fast=True), write_video(tmp_path / "a.mp4", [long_leaf[0][:128, :160]] * 50)
    with Watcher(counter, [clip], every=50) as watch, Recording(tmp_path, "", counter.labels, False) as recording:
        for number, seen in enumerate(watch, 1):
            recording.add(seen)
            if number % 10 == 0:  # This is all that a kill would leave.
                with av.open(io.BytesIO((tmp_path / "annotated.mp4").read_bytes())) as left:
                    assert len(list(left.decode(video=0))) >= number - 4
    assert len(frames_of(tmp_path / "annotated.mp4")) == 50
