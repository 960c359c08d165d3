"""Opening whatever the user names as a source of frames: a file, a stream, a camera or a folder that grows."""

import itertools
import os
import re
import threading
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import cv2
import numpy as np

from greenfly.errors import GreenflyError
from greenfly.field.video import Frame, Gap, Skipped, Video
from greenfly.images.find import find_photos
from greenfly.images.read import Photo, read_photo

SETTLED_SECONDS = 1.0
GIVE_UP_SECONDS = 30.0

_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "rtp", "http", "https", "udp", "tcp", "srt")
_ADDRESS = re.compile(r"([a-z][a-z0-9+.-]+)://(.*)", re.IGNORECASE | re.DOTALL)
_SECRET = re.compile(r":.*@|[?&/_](?:pass|pwd|token|key)\w*=", re.IGNORECASE)
_RETRY_SECONDS = 0.5
_POLL_SECONDS = 0.25

Connect = Callable[[], Iterator[Frame]]


class FrameSource(NamedTuple):
    name: str
    kind: Literal["file", "live", "folder"]
    frames: Iterator[Frame | Gap | Skipped]


def open_source(given: str, name: str, patience: float, stop: threading.Event) -> FrameSource:
    if address := _ADDRESS.fullmatch(given.strip()):
        if address[1].lower() not in _SCHEMES:
            raise GreenflyError(f"{name}: this kind of address is not known. Use one of: {', '.join(_SCHEMES)}.")
        return _open_stream(given.strip(), name, patience, stop)
    path = Path(given)
    if path.is_dir():
        return FrameSource(name, "folder", _folder_frames(path, stop))
    if path.is_fifo():  # Read as a file, it would give old frames as new ones, and hang when it stalls.
        raise GreenflyError(f"{name}: it is a pipe. Give a file, a camera, or a stream such as udp://127.0.0.1:5000.")
    is_device = os.path.realpath(given).startswith("/dev/video")  # Robots name theirs by links in /dev/v4l.
    if is_device or (given.isdecimal() and len(given) < 4 and not path.exists()):
        device = int(given) if given.isdecimal() else given
        frames = _camera_frames(device, name)
        opened = itertools.chain([next(frames)], frames)
        return FrameSource(
            name, "live", _newest_frames(opened, lambda: _camera_frames(device, name), name, patience, stop)
        )
    return FrameSource(name, "file", _frames_of(Video(given, name, is_file=True)))


def public_name(given: str) -> str:
    """A stream's scheme, host and port alone. Cameras take passwords before the host, in the path and in the query."""
    if not (address := _ADDRESS.fullmatch(given.strip())):
        # An address whose scheme is missing or mistyped still holds its password.
        return "(hidden, and not like rtsp://...)" if _SECRET.search(given) and not Path(given).exists() else given
    rest = address[2]
    # An @ after the first / may be in a password or in the path, so then nothing after the scheme is safe to show.
    if "@" in rest[len(re.split(r"[/?#]", rest)[0]) :]:
        return f"{address[1]}://(hidden)"
    return f"{address[1]}://{re.split(r'[/?#;&]', rest.rpartition('@')[2])[0]}"


def _open_stream(address: str, name: str, patience: float, stop: threading.Event) -> FrameSource:
    def connect() -> Iterator[Frame]:
        yield from _frames_of(Video(address, name, is_file=False))

    video = Video(address, name, is_file=False)
    if video.has_an_end:  # A recording on a server, which reconnecting would only play again.
        return FrameSource(name, "file", _frames_of(video))
    return FrameSource(name, "live", _newest_frames(_frames_of(video), connect, name, patience, stop))


def _frames_of(video: Video) -> Iterator[Frame]:
    with closing(video):
        yield from video.frames()


def _camera_frames(device: int | str, name: str) -> Iterator[Frame]:
    """It is opened at the first frame."""
    camera = cv2.VideoCapture(device)
    try:
        number, began = 0, 0.0
        while (read := camera.read())[0]:
            now = time.time()
            began = began or now
            pixels = np.asarray(cv2.cvtColor(read[1], cv2.COLOR_BGR2RGB), np.uint8)
            yield Frame.of(Photo(pixels, None, None, None), number, now - began, now)
            number += 1
        raise GreenflyError(f"{name}: this camera gives no picture. Is it plugged in, and free of other programs?")
    finally:
        camera.release()


def _newest_frames(
    first: Iterator[Frame], connect: Connect, name: str, patience: float, stop: threading.Event
) -> Iterator[Frame | Gap]:
    """A live source waits for nobody, so a frame that is still waiting when the next one comes is dropped."""
    waiting: deque[Frame | Gap | Exception | None] = deque()
    changed = threading.Condition()

    def hand_over(item: Frame | Gap | Exception | None) -> None:
        with changed:
            if isinstance(item, Frame | Gap) and waiting and isinstance(waiting[-1], Frame):
                waiting.pop()
            waiting.append(item)
            changed.notify()

    def read() -> None:
        try:
            for item in _reconnecting(first, connect, name, patience, stop):
                hand_over(item)
            hand_over(None)
        except Exception as error:  # It is raised again in the thread that counts.
            hand_over(error)

    threading.Thread(target=read, daemon=True, name="greenfly-source").start()
    while not stop.is_set():
        with changed:
            if not changed.wait_for(lambda: waiting, 0.1):
                continue
            item = waiting.popleft()
        if isinstance(item, Exception):
            raise item
        if item is None:
            return
        yield item


def _reconnecting(
    frames: Iterator[Frame], connect: Connect, name: str, patience: float, stop: threading.Event
) -> Iterator[Frame | Gap]:
    """A lost source is tried again. Times and numbers run on across connections."""
    last: Frame | None = None
    heard = time.time()
    while not stop.is_set():
        start, before = 0.0, 0
        with suppress(GreenflyError):
            for frame in frames:
                if last and frame.number == 0:
                    yield Gap(frame.arrived - last.arrived)
                    start, before = last.time + frame.arrived - last.arrived, last.number + 1
                last, heard = replace(frame, number=before + frame.number, time=start + frame.time), frame.arrived
                yield last
                if stop.is_set():
                    return
        if time.time() - heard >= patience:
            raise GreenflyError(
                f"{name}: it has sent nothing for {patience:g} s. Check the camera, or raise --patience."
            )
        stop.wait(_RETRY_SECONDS)
        frames = connect()


class _Pending(NamedTuple):
    state: tuple[int, int]
    since: float
    error: str = ""
    is_told: bool = False


def _folder_frames(folder: Path, stop: threading.Event) -> Iterator[Frame | Skipped]:
    """Each photo once, when it has stopped changing and reads whole. One that does not is tried whenever it changes."""
    # The pixels' checksums, so that a photo which is renamed or touched is not new, and one under a used name is.
    by_file: dict[tuple[int, ...], int] = {}
    by_name: dict[Path, int] = {}
    pending: dict[Path, _Pending] = {}
    began, number = time.time(), 0
    while not stop.is_set():
        for path in find_photos([folder]):
            if stop.is_set():
                break
            try:
                status = path.stat()
            except OSError:
                continue
            state, now = (status.st_size, status.st_mtime_ns), time.monotonic()
            if (file := (status.st_ino, *state)) in by_file:
                by_name[path] = by_file[file]
                continue
            if path not in pending or pending[path].state != state:
                pending[path] = _Pending(state, now)
            waited, known = now - pending[path].since, pending[path]
            if waited >= SETTLED_SECONDS and not known.error:
                try:
                    photo = read_photo(path)
                except GreenflyError as error:
                    pending[path] = known._replace(error=str(error))
                    continue
                del pending[path]
                before = by_name.get(path)
                by_name[path] = by_file[file] = zlib.crc32(photo.pixels.tobytes())
                if by_name[path] != before:
                    # A camera whose clock is ahead must not make a signal last longer.
                    yield Frame.of(photo, number, time.time() - began, min(status.st_mtime, time.time() - waited))
                    number += 1
            elif waited >= GIVE_UP_SECONDS and not known.is_told:
                pending[path] = known._replace(is_told=True)
                yield Skipped(known.error)
        stop.wait(_POLL_SECONDS)
    yield from (
        Skipped(each.error) for path, each in pending.items() if each.error and not each.is_told and path.exists()
    )
