"""Opening whatever the user names: a file, a folder, a camera or a stream."""

import itertools
import os
import re
import threading
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple

from greenfly.errors import GreenflyError
from greenfly.field.video.decode import Video
from greenfly.field.video.folder import folder_frames
from greenfly.field.video.frames import Frame, Gap, Skipped
from greenfly.field.video.live import camera_frames, newest_frames

_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "rtp", "http", "https", "udp", "tcp", "srt")
_ADDRESS = re.compile(r"([a-z][a-z0-9+.-]+)://(.*)", re.IGNORECASE | re.DOTALL)
_SECRET = re.compile(r":.*@|[?&/_](?:pass|pwd|token|key)\w*=", re.IGNORECASE)


class Source(NamedTuple):
    name: str
    kind: Literal["file", "live", "folder"]
    frames: Iterator[Frame | Gap | Skipped]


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


def open_source(given: str, name: str, patience: float, stop: threading.Event) -> Source:
    if address := _ADDRESS.fullmatch(given.strip()):
        if address[1].lower() not in _SCHEMES:
            raise GreenflyError(f"{name}: this kind of address is not known. Use one of: {', '.join(_SCHEMES)}.")
        return _open_stream(given.strip(), name, patience, stop)
    path = Path(given)
    if path.is_dir():
        return Source(name, "folder", folder_frames(path, stop))
    if path.is_fifo():  # Read as a file, it would give old frames as new ones, and hang when it stalls.
        raise GreenflyError(f"{name}: it is a pipe. Give a file, a camera, or a stream such as udp://127.0.0.1:5000.")
    is_device = os.path.realpath(given).startswith("/dev/video")  # Robots name theirs by links in /dev/v4l.
    if is_device or (given.isdecimal() and len(given) < 4 and not path.exists()):
        device = int(given) if given.isdecimal() else given
        frames = camera_frames(device, name)
        opened = itertools.chain([next(frames)], frames)
        return Source(name, "live", newest_frames(opened, lambda: camera_frames(device, name), name, patience, stop))
    return Source(name, "file", _frames_of(Video(given, name, is_file=True)))


def _open_stream(address: str, name: str, patience: float, stop: threading.Event) -> Source:
    def connect() -> Iterator[Frame]:
        yield from _frames_of(Video(address, name, is_file=False))

    video = Video(address, name, is_file=False)
    if video.has_an_end:  # A recording on a server, which reconnecting would only play again.
        return Source(name, "file", _frames_of(video))
    return Source(name, "live", newest_frames(_frames_of(video), connect, name, patience, stop))


def _frames_of(video: Video) -> Iterator[Frame]:
    with closing(video):
        yield from video.frames()
