"""Streams that stall, and then send what they had held back."""

import re
import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest

import greenfly
from greenfly.detect.counter import Counter
from greenfly.errors import GreenflyError
from greenfly.field import freshness, video
from greenfly.field.nozzle import Boom
from greenfly.field.signals import nozzle_signals

RATE, FRAMES, STALLED, TIMEOUT = 20, 56, range(20, 36), 1.5
SDP = "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=-\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"


def pieces(picture, form):
    """What a camera sends for each frame."""
    sent, made = [], []
    codec, options = ("mjpeg", {}) if form == "mpjpeg" else ("h264", {"preset": "ultrafast", "tune": "zerolatency"})
    sink = SimpleNamespace(write=lambda data: made.append(bytes(data)))
    with av.open(sink, "w", format=form, options={"flush_packets": "1"}) as container:
        stream = container.add_stream(codec, RATE, options)
        stream.height, stream.width = picture.shape[:2]
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for number in range(FRAMES):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame.pts, frame.time_base = number, Fraction(1, RATE)
            container.mux(stream.encode(frame))
            sent.append(b"".join(made))
            made.clear()
    return sent


def as_rtp(frames):
    sequence = 0
    for number, frame in enumerate(frames):
        units, piece = re.split(b"\x00?\x00\x00\x01", frame)[1:], b""
        for unit in units:
            sequence += 1
            head = struct.pack(">BBHII", 0x80, 96 + 128 * (unit is units[-1]), sequence, number * 90_000 // RATE, 1)
            piece += b"$\x00" + struct.pack(">H", 12 + len(unit)) + head + unit
        yield piece


def answer_rtsp(line):
    request = ""
    while not request.startswith("PLAY"):
        request = line.recv(4096).decode()
        body = SDP if request.startswith("DESCRIBE") else ""
        head = f"RTSP/1.0 200 OK\r\n{re.search('CSeq: [0-9]+', request)[0]}\r\nSession: 1\r\n"
        head += f"Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\nContent-Length: {len(body)}\r\n\r\n"
        line.sendall((head + body).encode())


def camera(picture, form):
    """Its address, and when each frame was taken. It stalls once, catches up, and at last falls silent."""
    parts = list(as_rtp(pieces(picture, "h264"))) if form == "rtsp" else pieces(picture, form)
    server, taken = socket.create_server(("127.0.0.1", 0)), []

    def serve():
        with server, server.accept()[0] as line, suppress(OSError):
            line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if form == "rtsp":
                answer_rtsp(line)
            taken.extend(time.time() + np.arange(FRAMES) / RATE)
            for number, part in enumerate(parts):
                time.sleep(max(taken[STALLED.stop if number in STALLED else number] - time.time(), 0))
                line.sendall(part)
            while line.recv(4096):
                pass

    threading.Thread(target=serve, daemon=True).start()
    return f"{'rtsp' if form == 'rtsp' else 'tcp'}://127.0.0.1:{server.getsockname()[1]}", taken


@pytest.fixture(autouse=True)
def short_timeout(monkeypatch):
    monkeypatch.setattr(video, "TIMEOUT_SECONDS", TIMEOUT)


def test_no_frame_passes_for_newer_than_it_is(long_leaf):
    def read(form):
        (address, taken), frames = camera(long_leaf[0][:64, :64], form), []
        with suppress(GreenflyError), closing(video.Video(address, form, is_file=False)) as stream:
            frames.extend(stream.frames())
        return frames, taken

    forms = ("rtsp", "mpegts", "h264", "mpjpeg")
    with ThreadPoolExecutor(len(forms)) as pool:
        for form, (frames, taken) in zip(forms, pool.map(read, forms), strict=True):
            assert len(frames) >= FRAMES - 1, form
            too_new = np.array([each.arrived - taken[each.number] for each in frames])
            assert too_new.max() < 0.3, form
            assert too_new[STALLED.stop :].max() > -0.3, form
            assert frames[-1].time == pytest.approx(FRAMES / RATE, abs=0.4), form


def test_no_signal_rests_on_a_frame_older_than_its_expiry(long_leaf):
    counter, boom, said = greenfly.load(fast=True), Boom(2, "density", on=1), []
    address, taken = camera(long_leaf[0][:, :320], "rtsp")
    for signal in nozzle_signals(counter, [address], boom):
        said.append(signal)
        if signal.frame == FRAMES - 1 or time.time() > taken[-1] + 2 * TIMEOUT:
            break
    obeyed = [each for each in said if not each.cause]
    assert any("spray" in each.strips and each.frame > STALLED.stop for each in obeyed)
    assert all(each.expires < taken[each.frame] + boom.expiry + 0.3 for each in obeyed)
    assert (said[-1].frame, said[-1].cause, said[-1].strips) == (FRAMES - 1, "late", ("unknown",) * 2)


def test_a_scene_too_slow_for_its_expiry_is_unknown_and_never_off(long_leaf, monkeypatch):
    counter, count = greenfly.load(fast=True), Counter.count
    monkeypatch.setattr(Counter, "count", lambda *given: time.sleep(0.2) or count(*given))
    address, _ = camera(long_leaf[0][:, :320], "mpegts")
    with closing(nozzle_signals(counter, [address], Boom(2, "density", on=999, expiry=0.15))) as signals:
        states = set()
        while (signal := next(signals)).frame is None:
            states.update(signal.strips)
    assert (states | set(signal.strips), signal.cause) == ({"unknown"}, "late")


@pytest.mark.parametrize("has_times", [True, False])
@pytest.mark.parametrize(
    ("interval", "decoding", "falls_behind"), [(1 / 30, 0.01, False), (2, 0.01, False), (1 / 30, 0.05, True)]
)
def test_a_queue_that_grows_ages_its_frames_and_is_given_up(monkeypatch, has_times, interval, decoding, falls_behind):
    now = 0.0
    monkeypatch.setattr(freshness, "time", SimpleNamespace(monotonic=lambda: now))
    clock = freshness.Freshness()
    for number in range(20_000):
        sent = number * interval * 1.0001  # No two clocks agree.
        waited = max(sent - now, 0)
        now += waited
        clock.note_packet(waited)
        now += decoding
        age = clock.age(number * interval if has_times else None, 0)
        assert now - sent - 1e-6 <= age <= (now if falls_behind else interval + 0.05)
        if clock.stays_behind:
            break
    assert clock.stays_behind == falls_behind
