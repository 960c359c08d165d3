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
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from greenfly.errors import GreenflyError
from greenfly.field.cameras import Size, camera_frames, ribbon_frames
from greenfly.field.video import MAX_FRAME_PIXELS, Frame, Gap, Skipped, Video
from greenfly.images.find import find_photos
from greenfly.images.read import read_photo

SETTLED_SECONDS = 1.0
GIVE_UP_SECONDS = 30.0

_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "rtp", "http", "https", "udp", "tcp")
_ADDRESS = re.compile(r"([a-z][a-z0-9+.-]+)://(.*)", re.IGNORECASE | re.DOTALL)
_SECRET = re.compile(r":.*@|[?&/_](?:pass|pwd|token|key)\w*=", re.IGNORECASE)
_RIBBON = re.compile(r"rpicam(?::([0-9]))?")
_RETRY_SECONDS = 0.5
_POLL_SECONDS = 0.25

Connect = Callable[[], Iterator[Frame]]


class FrameSource(NamedTuple):
    name: str
    kind: Literal["file", "live", "folder"]
    frames: Iterator[Frame | Gap | Skipped]


@dataclass(frozen=True)
class Capture:
    """What the user knows or wants of the sources."""

    fps: float | None = None
    """The frame rate of recordings, in place of their own times."""
    size: Size | None = None
    """The width and height to ask of cameras, in place of their largest."""
    needs_time: bool = True
    """Whether to refuse a recording whose rate is unknown."""

    def __post_init__(self) -> None:
        if self.fps is not None and not 1e-6 <= self.fps <= 10_000:
            raise GreenflyError("A frame rate is above 0, and at most 10,000 frames a second.")
        if self.size and not (min(self.size) >= 16 and self.size[0] * self.size[1] <= MAX_FRAME_PIXELS):
            raise GreenflyError(f"A camera's size is from 16x16 to {MAX_FRAME_PIXELS // 10**6} megapixels.")


def open_source(given: str, name: str, patience: float, stop: threading.Event, capture: Capture) -> FrameSource:
    def live(first: Iterator[Frame], connect: Connect) -> FrameSource:
        return FrameSource(name, "live", _newest_frames(first, connect, name, patience, stop))

    def camera(connect: Connect) -> FrameSource:
        frames = connect()
        return live(itertools.chain([next(frames)], frames), connect)

    if address := _ADDRESS.fullmatch(given.strip()):
        if address[1].lower() == "srt":
            raise GreenflyError(
                f"{name}: SRT cannot be read. Use the camera's rtsp:// address, or watch udp://127.0.0.1:5000 and "
                "relay it there: ffmpeg -i srt://... -c copy -f mpegts udp://127.0.0.1:5000"
            )
        if address[1].lower() not in _SCHEMES:
            raise GreenflyError(f"{name}: this kind of address is not known. Use one of: {', '.join(_SCHEMES)}.")
        video = Video(given.strip(), name, False, capture.fps)
        if not video.is_live:  # A recording on a server, which reconnecting would only play again.
            return _recording(video, name, capture)
        return live(_frames_of(video), partial(_stream_frames, given.strip(), name))
    path = Path(given)
    if (ribbon := _RIBBON.fullmatch(given)) and not path.exists():
        return camera(partial(ribbon_frames, int(ribbon[1] or 0), name, capture.size))
    if path.is_dir():
        return FrameSource(name, "folder", _folder_frames(path, stop))
    if path.is_fifo():  # Read as a file, it would give old frames as new ones, and hang when it stalls.
        raise GreenflyError(f"{name}: it is a pipe. Give a file, a camera, or a stream such as udp://127.0.0.1:5000.")
    is_device = os.path.realpath(given).startswith("/dev/video")  # Robots name theirs by links in /dev/v4l.
    if is_device or (given.isdecimal() and len(given) < 4 and not path.exists()):
        return camera(partial(camera_frames, int(given) if given.isdecimal() else given, name, capture.size))
    return _recording(Video(given, name, True, capture.fps), name, capture)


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


def _recording(video: Video, name: str, capture: Capture) -> FrameSource:
    if capture.needs_time and not video.is_timed:
        video.close()
        raise GreenflyError(f"{name}: it does not state its frame rate. Give the camera's, as in --fps 30.")
    return FrameSource(name, "file", _frames_of(video))


def _stream_frames(address: str, name: str) -> Iterator[Frame]:
    yield from _frames_of(Video(address, name, is_file=False))


def _frames_of(video: Video) -> Iterator[Frame]:
    with closing(video):
        yield from video.frames()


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
                last, heard = replace(frame, number=before + frame.number, time=start + frame.time), time.time()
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
