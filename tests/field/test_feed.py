"""Pushed frames, and signals that wait for the nozzles."""

import io
import json
import os
import re
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import greenfly
from greenfly.field.feed import Feed
from greenfly.field.nozzle import Boom, Signal
from greenfly.field.signals import nozzle_signals
from greenfly.field.travel import DelayLine, SpeedLines
from greenfly.images.sample import render_leaf

BOOM = Boom(2, "density", on=1, hold=0)


@pytest.fixture(scope="module")
def counter():
    return greenfly.load(fast=True)


@pytest.fixture
def infested(long_leaf):
    return long_leaf[0][:, :320]


def test_a_pushed_sweep_gives_each_aphid_one_id_in_either_order_of_colours(counter, long_leaf):
    pixels, truth = long_leaf
    rgb, bgr = (Feed(counter, colours=order) for order in ("rgb", "bgr"))
    ids, buffer = {}, np.zeros((260, 320, 3), np.uint8)
    for number, left in enumerate([*range(0, 881, 22), *range(880, 500, -22)]):
        buffer[:] = pixels[:, left : left + 320]  # A camera's driver fills one buffer again and again.
        seen, other = rgb.push(buffer, number / 30), bgr.push(buffer[..., ::-1], number / 30)
        assert (seen.total, seen.ids.tolist(), seen.signal) == (other.total, other.ids.tolist(), None)
        for centre, own in zip(seen.result.counted.centres, seen.ids.tolist(), strict=True):
            distances = np.linalg.norm(truth.centres - centre - (left, 0), axis=1)
            if distances.min() < 5 and 30 < centre[0] < 290:
                ids.setdefault(distances.argmin(), set()).add(own)
    assert seen.total["aphid"] == pytest.approx(len(truth), abs=2)
    assert len(ids) >= len(truth) - 4
    assert sum(map(len, ids.values())) == len(set().union(*ids.values()) - {-1}) == len(ids)


def test_the_order_of_colours_must_be_given(counter):
    with pytest.raises(TypeError, match="colours"):
        Feed(counter)
    with pytest.raises(greenfly.GreenflyError, match="OpenCV"):
        Feed(counter, colours="yuv")


def test_an_old_frame_a_dark_one_and_a_stall_are_unknown(counter, infested):
    feed = Feed(counter, Boom(2, "density", on=1, expiry=20), colours="rgb", clock=lambda: 100.0)
    dark, old, fresh = (feed.push(*each) for each in ((infested // 40, 60), (infested, 70), (infested, 99)))
    assert (dark.signal.cause, dark.total["aphid"]) == ("too dark", None)
    assert (old.signal.cause, old.signal.strips) == ("late", ("unknown",) * 2)
    assert (fresh.signal.strips, feed.poll()) == (("spray",) * 2, None)
    assert fresh.signal.expires == pytest.approx(fresh.signal.captured + 20)
    assert fresh.signal.delay >= 1
    feed = Feed(counter, Boom(2, expiry=0.01), colours="rgb")
    time.sleep(0.02)
    assert feed.poll().cause == "stalled"


@pytest.mark.parametrize(
    ("times", "message"),
    [([0], "behind the clock"), ([1e6], "ahead of"), ([999, 998], "never goes back"), ([np.nan], "must be a number")],
)
def test_times_of_another_clock_are_refused(counter, infested, times, message):
    feed = Feed(counter, BOOM, colours="rgb", clock=lambda: 1000.0)
    with pytest.raises(greenfly.GreenflyError, match=message):
        [feed.push(infested, taken) for taken in times]


@pytest.mark.parametrize("frame", [None, np.zeros((9, 9)), np.zeros((9, 9, 3)), np.zeros((9, 9, 4), np.uint8)])
def test_what_is_no_frame_is_refused(counter, frame):
    with pytest.raises(greenfly.GreenflyError, match="array"):
        Feed(counter, colours="bgr").push(frame, 0)


def drive(speed_at, seconds, sees=lambda _: True, tells=lambda _, speed: speed):
    """Past aphids from 2 to 2.5 m, with nozzles 1.2 m behind: the time, the nozzles' place and their signal."""
    line, place = DelayLine("a", Boom(1, distance=1.2)), 0.0
    for step in range(round(seconds * 1000)):
        now = step / 1000
        place += speed_at(now) / 1000
        if step % 40 == 0 and sees(now):
            line.add(Signal("a", step, now, now, now + 0.5, 0, ("spray" if 2 <= place < 2.5 else "off",)), now)
        if step % 20 == 0:
            yield now, place - 1.2, line.due(now, tells(now, speed_at(now)))


@pytest.mark.parametrize("seed", range(5))
def test_the_spray_lands_on_the_aphids_however_the_speed_changes(seed):
    speeds = np.random.default_rng(seed).uniform(0.3, 1.5, 9)
    speeds[[3, 4]] = 0
    states = set()
    for now, place, signal in drive(lambda now: np.interp(now, np.arange(9) * 1.2, speeds), 16):
        states.add((signal.strips[0], signal.cause))
        if 3.6 <= now <= 4.8:
            assert (signal.strips, signal.cause) == (("off",), "stopped")
        elif signal.cause != "stopped" and min(abs(place - edge) for edge in (0, 2, 2.5)) > 0.07:
            assert signal.strips[0] == ("unknown" if place < 0 else "spray" if 2 < place < 2.5 else "off")
    assert states == {("unknown", "unseen"), ("spray", None), ("off", None), ("off", "stopped")}


@pytest.mark.parametrize(
    ("told", "cause"), [(None, "no speed"), (np.nan, "no speed"), (99, "no speed"), (-1, "reversing")]
)
def test_without_a_speed_all_is_unknown_until_the_nozzles_reach_new_ground(told, cause):
    for now, _, signal in drive(lambda _: 1, 5, tells=lambda now, speed: told if 2.6 <= now < 3 else speed):
        if 2.6 <= now < 4.15:
            assert (signal.strips, signal.cause) == (("unknown",), cause if now < 3 else "unseen")
    assert signal.strips == ("off",)


def test_a_stalled_cameras_last_frame_answers_only_for_its_own_ground():
    for _, place, signal in drive(lambda _: 1, 5, sees=lambda now: now <= 2.2):
        if place > 2.05 and abs(place - 2.7) > 0.03:
            assert signal.strips[0] == ("spray" if place < 2.7 else "unknown")
            assert signal.cause or signal.expires - time.time() <= 2.71 - place


def test_a_frame_that_is_passed_between_two_calls_is_still_sprayed():
    line = DelayLine("a", Boom(1, distance=1))
    for number, state in enumerate(["off", "spray", "off", "off"]):
        line.add(Signal("a", number, 0, 0, 0, 0, (state,)), number / 10)
    assert [line.due(now, 1).strips[0] for now in (0, 1.05, 1.25, 1.35)] == ["unknown", "off", "spray", "off"]


def test_watch_a_feed_and_nozzle_signals_delay_alike(cli, counter, infested, write_video):
    clean = infested.copy()
    clean[:, 150:] = render_leaf(width=320, height=260, aphids=0, seed=1)[0][:, 150:]
    frames, boom = [infested] * 3 + [clean] * 7, Boom(2, "density", on=1, hold=0, distance=0.3)
    write_video("a.mp4", frames)
    options = [
        "watch",
        "a.mp4",
        "--fast",
        "--strips",
        "2",
        "--by",
        "density",
        "--on",
        "1",
        "--hold",
        "0",
        "--distance",
        "0.3",
    ]
    printed = [json.loads(line)["strips"][1] for line in cli(*options, "--speed", 2).stdout.splitlines()[:10]]
    feed = Feed(counter, boom, colours="rgb", clock=None)
    pushed = [feed.push(frame, number / 25, 2).signal.strips[1] for number, frame in enumerate(frames)]
    opened = [signal.strips[1] for signal in nozzle_signals(counter, ["a.mp4"], boom, lambda: 2)][:10]
    assert printed == pushed == opened == ["unknown"] * 4 + ["spray"] * 3 + ["off"] * 3
    assert "give both" in cli(*options).stderr
    assert "metres a second" in cli(*options, "--speed", "fast").stderr


def test_a_speed_from_another_program_is_void_once_it_is_no_number_or_the_program_ends():
    reading, writing = os.pipe()
    with io.FileIO(reading) as lines, io.FileIO(writing, "w") as program:
        speed = SpeedLines(lines)
        for line, expected in ((b"0.8\r\n", 0.8), (b"no fix\n", None), (b"1\n", 1), (b"", None)):
            program.write(line) if line else program.close()
            deadline = time.monotonic() + 10
            while speed() != expected and time.monotonic() < deadline:
                time.sleep(0.005)
            assert speed() == expected


def test_the_guides_examples_of_a_feed_and_of_supervision(infested, monkeypatch):
    monkeypatch.setitem(sys.modules, "supervision", SimpleNamespace(Detections=SimpleNamespace))
    guide = (Path(__file__).parents[2] / "docs/robot-builder.md").read_text()
    names = {"camera": ((infested[..., ::-1], time.time()) for _ in range(2))}
    for example in re.findall(r"```python\n(.*?)```", guide, re.DOTALL)[1:]:
        exec(example, names)
    made, seen = names["detections"], names["seen"]
    assert made.xyxy == pytest.approx(seen.result.counted.corners)
    assert made.confidence == pytest.approx(seen.result.counted.scores)
    assert len(set(made.tracker_id)) == len(made.xyxy) >= 2
    assert [("aphid", "insect")[number] for number in made.class_id] == list(made.data["class_name"])
