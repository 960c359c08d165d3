"""A folder that grows."""

import threading
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from greenfly.errors import GreenflyError
from greenfly.field.video.frames import Frame, Skipped
from greenfly.images.find import find_photos
from greenfly.images.read import read_photo

SETTLED_SECONDS = 1.0
GIVE_UP_SECONDS = 30.0
_LOOK_SECONDS = 0.25


class _Pending(NamedTuple):
    state: tuple[int, int]
    since: float
    error: str = ""
    is_told: bool = False


def folder_frames(folder: Path, stop: threading.Event) -> Iterator[Frame | Skipped]:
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
        stop.wait(_LOOK_SECONDS)
    yield from (
        Skipped(each.error) for path, each in pending.items() if each.error and not each.is_told and path.exists()
    )
