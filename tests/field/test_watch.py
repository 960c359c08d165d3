import io
import json
import socket
import threading
import time
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import av
import cv2
import numpy as np
import pytest

import greenfly
from greenfly.core.boxes import Boxes
from greenfly.core.model import read_model, write_model
from greenfly.field import motion, scene, sources
from greenfly.field.nozzle import Boom, Nozzles
from greenfly.field.signals import nozzle_signals
from greenfly.field.sources import public_name
from greenfly.field.watch import FrameResult, Watcher
from greenfly.images.draw import encode_jpeg
from greenfly.images.sample import SAMPLE_PATH


def lines_of(run):
    return [json.loads(line) for line in run.stdout.splitlines()]


def pan(pixels, frames=70):
    """There and back, with shake."""
    rng = np.random.default_rng(0)
    lefts = (pixels.shape[1] - 320) * (1 - np.cos(np.linspace(0, 2 * np.pi, frames))) / 2
    shifts = (np.array([[1, 0, -left], [0, 1, rng.uniform(-3, 3)]]) for left in lefts)
    return [cv2.warpAffine(pixels, shift, (320, 260), borderMode=cv2.BORDER_REPLICATE) for shift in shifts]


def test_a_sweep_there_and_back_counts_each_aphid_once(cli, long_leaf, write_video):
    pixels, truth = long_leaf
    write_video("pan.mp4", pan(pixels))
    *frames, last = lines_of(cli("watch", "pan.mp4", "--json", "--out", "out"))
    assert [(each["frame"], each["time"]) for each in frames] == [(n, pytest.approx(0.04 * n)) for n in range(70)]
    assert last["total"]["aphid"] == pytest.approx(len(truth), abs=2)
    assert (last["sources"][0]["breaks"], last["sources"][0]["dropped"]) == (0, 0)
    carried = next(each for each in frames[2:] if not each["looked"] and each["detections"])
    left = 880 * (1 - np.cos(2 * np.pi * carried["frame"] / 69)) / 2
    for found in carried["detections"]:
        centre = np.reshape(found["box"], (2, 2)).mean(axis=0) + np.array([left, 0])
        assert np.linalg.norm(truth.centres - centre, axis=1).min() < 12
    with av.open("out/annotated.mp4") as video:
        assert [frame.time for frame in video.decode()] == pytest.approx([each["time"] for each in frames], abs=0.002)
    assert len(Path("out/frames.csv").read_text().splitlines()) == 71
    assert "distinct so far" in "".join(ElementTree.parse("out/counts.svg").getroot().itertext())


def test_a_dark_spell_is_bridged_and_a_cut_is_reported(cli, long_leaf, write_video):
    first, far = long_leaf[0][:, :320], long_leaf[0][:, 800:1120]
    write_video("dark.mp4", [first] * 6 + [first // 30] * 6 + [long_leaf[0][:, 20:340]] * 6)
    write_video("cut.mp4", [first] * 6 + [far] * 9)
    *frames, last = lines_of(cli("watch", "dark.mp4", "cut.mp4", "--json", "--every", 1))
    dark, cut = last["sources"]
    counts = [each["counts"]["aphid"] for each in frames if each["source"] == "cut.mp4"]
    assert (dark["unusable"], dark["breaks"], cut["breaks"]) == (6, 0, 1)
    assert dark["total"]["aphid"] == pytest.approx(counts[0], abs=1)
    assert cut["total"]["aphid"] == pytest.approx(counts[0] + counts[-1], abs=1)
    assert last["total"]["aphid"] == dark["total"]["aphid"] + cut["total"]["aphid"]


def test_a_video_with_no_usable_frame_has_no_total(cli, write_video):
    write_video("night.mp4", [np.zeros((64, 64, 3), np.uint8)] * 3)
    assert lines_of(cli("watch", "night.mp4", "--json"))[-1]["total"] == {"aphid": None, "insect": None}


def test_chance_finds_do_not_add_up_and_a_walker_is_one():
    seen, rng = scene.Scene({"aphid": 0.5}), np.random.default_rng(0)
    for look in range(200):
        chance = rng.uniform((0, 100), 900)
        seen.look(
            Boxes.of([[4 * look, 0, 4 * look + 10, 10], [*chance, *(chance + 10)]], "aphid", 0.6), np.eye(3), (999, 999)
        )
    seen.look(Boxes.of([[800, 0, 810, 10]], "aphid", 0.6), np.eye(3), (999, 999))
    assert seen.total == {"aphid": 1}
    assert len(seen._insects) < 15


def test_an_endless_sweep_keeps_its_count_in_bounded_memory(monkeypatch, long_leaf):
    monkeypatch.setattr(scene, "MOST_INSECTS", 20)
    monkeypatch.setattr(motion, "MOST_KEYFRAMES", 3)
    seen, camera = scene.Scene({"aphid": 0.5}), motion.CameraTracker()
    for look in range(80):
        seen.look(
            Boxes.of([[0, 0, 9, 9]], "aphid", 0.9), np.array([[1.0, 0, 99 * look], [0, 1, 0], [0, 0, 1]]), (50, 50)
        )
        pose = camera.follow(np.ascontiguousarray(long_leaf[0][:, 11 * look : 11 * look + 320, 1]), search=False)
    assert (seen.total, len(seen._insects) <= 20, len(camera._keyframes)) == ({"aphid": 80}, True, 3)
    np.testing.assert_allclose(pose[:2, 2], (11 * 79, 0), atol=2)


@pytest.mark.parametrize("degrees", [90, -90, 180])
def test_a_phones_video_is_upright_with_true_times(cli, long_leaf, write_video, degrees):
    upright, times = long_leaf[0][:, :320], [0, 33, 200, 210, 900]
    write_video("phone.mp4", [np.rot90(upright, -degrees // 90)] * 5, times, rotation=degrees)
    frames = lines_of(cli("watch", "phone.mp4", "--json"))[:-1]
    assert [each["time"] for each in frames] == pytest.approx(np.divide(times, 1000), abs=0.002)
    assert (frames[0]["width"], frames[0]["height"]) == (320, 260)
    best = frames[0]["detections"][0]["box"]
    assert np.abs(long_leaf[1].corners - best).max(axis=1).min() < 10


@pytest.mark.parametrize(("name", "options"), [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {})])
def test_a_truncated_video_gives_its_frames_and_fails(cli, long_leaf, write_video, name, options):
    write_video(name, pan(long_leaf[0], 40), options=options)
    assert cli("watch", name, "--seconds", 9).status == 0
    Path(name).write_bytes(Path(name).read_bytes()[: Path(name).stat().st_size // 2])
    run = cli("watch", name, "--json")
    assert (run.status, "cut short" in run.stderr) == (1, True)
    assert 5 < len(lines_of(run)) < 35
    assert "total" in lines_of(run)[-1]


@pytest.mark.parametrize("name", ["missing.mp4", "words.mp4"])
def test_what_is_no_video_is_named(cli, name):
    Path("words.mp4").write_text("words")
    assert cli("watch", name).stderr.startswith(f"greenfly: {name}: it cannot be opened")


@pytest.fixture
def stream(long_leaf, write_video):
    """A camera on loopback that sends a burst, hangs, drops the line, sends again, and is then gone."""
    clip = write_video(io.BytesIO(), [long_leaf[0][:, :320]] * 40, format="mpegts").getvalue()

    def serve():
        with server:
            for pause in (1.0, 0):
                with server.accept()[0] as connection:
                    connection.recv(4096)
                    connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + clip)
                    time.sleep(pause)

    server = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve, daemon=True).start()
    return f"http://robot:s3cret@127.0.0.1:{server.getsockname()[1]}/s3cret?password=s3cret"


def test_a_stream_drops_stale_frames_reconnects_and_keeps_its_password(cli, stream):
    run = cli("watch", stream, "--json", "--patience", 2.5, "--out", "out")
    (summary,) = lines_of(run)[-1]["sources"]
    assert (run.status, len(summary["gaps"]), summary["frames"] + summary["dropped"]) == (1, 1, 80)
    assert summary["dropped"] > 0
    assert all(words in run.stderr for words in ("after a gap", "dropped as stale", "sent nothing"))
    assert "s3cret" not in run.stdout + run.stderr + cli("watch", stream).stderr
    assert not any(b"s3cret" in file.read_bytes() for file in Path("out").iterdir())


@pytest.mark.parametrize(
    "address",
    [
        "rtsp://u:p@ss@cam:554/a",
        "rtsp://u:p/ss@cam/a",
        "rtsp://cam/user=u&password=ss",
        "srt://cam:9?passphrase=ss",
        "RTSP://u:p#ss@cam",
    ],
)
def test_no_form_of_password_is_shown(address):
    assert public_name(address).lower() in ("rtsp://cam:554", "rtsp://(hidden)", "rtsp://cam", "srt://cam:9")


def test_a_stalled_stream_gives_unknown(cli, stream):
    signals = lines_of(cli("watch", stream, "--strips", 3, "--by", "density", "--on", 1, "--patience", 2.5))[:-1]
    assert any("spray" in each["strips"] for each in signals)
    assert all(each["strips"] == ["unknown"] * 3 for each in signals if each["cause"])
    assert ("stalled" in [each["cause"] for each in signals], signals[-1]["cause"]) == (True, "ended")
    assert all(each["expires"] == pytest.approx(each["captured"] + 0.5, abs=0.001) for each in signals)


def test_a_camera_is_read_by_its_number(cli, long_leaf, monkeypatch):
    class Camera:
        def __init__(self, number):
            self.works = number == 0
            self.get = self.set = lambda *_: 0

        def read(self):
            time.sleep(0.02)
            return self.works, long_leaf[0][:, :320, ::-1]

        def release(self):
            pass

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    first, *_, last = lines_of(cli("watch", 0, "--json", "--seconds", 0.5))
    assert last["total"]["aphid"] == pytest.approx(greenfly.load().count(long_leaf[0][:, :320]).counts["aphid"], abs=1)
    assert first["taken"].endswith("+00:00")
    assert "gives no picture" in cli("watch", 1).stderr


def test_a_file_that_is_being_copied_counts_once_when_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "SETTLED_SECONDS", 0.05)
    monkeypatch.setattr(sources, "_POLL_SECONDS", 0.02)
    whole, counter = SAMPLE_PATH.read_bytes(), greenfly.load()
    (tmp_path / "a.jpg").write_bytes(whole[: len(whole) // 2])
    with Watcher(counter, [tmp_path]) as watch:
        time.sleep(0.3)
        (tmp_path / "a.jpg").write_bytes(whole)
        events = iter(watch)
        assert isinstance(next(events), FrameResult)
        (tmp_path / "a.jpg").rename(tmp_path / "b.jpg")
        time.sleep(0.3)
        watch.stop()
        assert list(events) == []
    assert watch.to_record()["total"] == counter.count(whole).counts


def test_strips_follow_the_clusters_and_an_unusable_frame_is_unknown(tmp_path, long_leaf, write_video):
    crowd = cv2.imread(str(SAMPLE_PATH))[..., ::-1]
    write_video(tmp_path / "a.mp4", [crowd, crowd // 40, crowd])
    counter = greenfly.load()
    signals = list(nozzle_signals(counter, [tmp_path / "a.mp4"], Boom(8)))
    assert [each.cause for each in signals] == [None, "too dark", None, "ended"]
    left, _, right, _ = counter.count(crowd).clusters.corners[0] * 8 / crowd.shape[1]
    assert signals[0].strips[int((left + right) / 2)] == "spray"
    assert (signals[0].strips[0], signals[1].strips[0]) == ("off", "unknown")


def test_hysteresis():
    blank = greenfly.load().count(np.zeros((20, 100, 3), np.uint8))
    nozzles, states = Nozzles(Boom(2, "density", on=4, hold=1.5)), []
    for second, count in enumerate([3, 4, 2, 1, 1, 3, 4]):
        states.append(nozzles.states(replace(blank, counted=Boxes.of([[0, 0, 9, 9]] * count, "aphid")), second))
    assert [left for left, _ in states] == ["off", "spray", "spray", "spray", "off", "off", "spray"]
    assert {right for _, right in states} == {"off"}


def test_nozzles_and_maps_refuse_a_model_without_the_label(cli, tmp_path):
    model = read_model()
    card, thresholds = replace(model.card, labels=("thrips", "insect")), {"thrips": 0.5, "insect": 0.5}
    write_model(replace(model, card=card, thresholds=thresholds, range_widths=None, modes={}), tmp_path / "m")
    assert "the nozzle needs `aphid`" in cli("watch", ".", "--strips", 4, "--model", "m").stderr
    assert "a map needs `aphid`" in cli("map", SAMPLE_PATH, "--out", "map", "--model", "m").stderr
    cli("count", SAMPLE_PATH, "--model", "m", "--out", "out")
    assert "counts.csv: line 2: it has no level" in cli("map", "out/counts.csv", "--out", "map").stderr


def test_overlapping_stills_count_each_aphid_once(cli, long_leaf, leaves):
    pixels, truth = long_leaf
    turned = cv2.resize(np.rot90(pixels[:, 350:850]), None, fx=1.3, fy=1.3)
    for name, part in (("a", pixels[:, :550]), ("b", pixels[:, 650:]), ("c", turned)):
        Path(f"{name}.jpg").write_bytes(encode_jpeg(part, 95))
    *photos, last = lines_of(cli("count", "a.jpg", "b.jpg", "c.jpg", "--same-scene", "--json"))
    assert sum(each["counts"]["aphid"] for each in photos) > len(truth) + 4
    assert last["total"]["aphid"] == pytest.approx(len(truth), abs=2)
    apart = cli("count", "a.jpg", "b.jpg", "--same-scene", "--json")
    assert (apart.status, "b.jpg: cannot be aligned with a.jpg" in apart.stderr, "total" in apart.stdout) == (
        1,
        True,
        False,
    )


def test_a_setting_that_would_do_nothing_names_the_option_that_it_needs(cli):
    for words, needed in ((("watch", "a.mp4", "--on", 3), "--strips"), (("map", ".", "--unscouted-rate", 5), "--rate")):
        run = cli(*words, "--out", "out")
        assert run.status == 2
        assert f"Invalid value for {needed}" in run.stderr
