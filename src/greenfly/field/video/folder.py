"""A folder that grows."""

import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from greenfly.core.errors import GreenflyError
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
    done: set[Path] = set()
    renamed: set[tuple[int, ...]] = set()
    pending: dict[Path, _Pending] = {}
    began, number = time.time(), 0
    while not stop.is_set():
        for path in (path for path in find_photos([folder]) if path not in done):
            if stop.is_set():
                break
            try:
                status = path.stat()
            except OSError:
                continue
            state, now = (status.st_size, status.st_mtime_ns), time.monotonic()
            if path not in pending or pending[path].state != state:
                pending[path] = _Pending(state, now)
            waited, known = now - pending[path].since, pending[path]
            if (status.st_ino, *state) in renamed:
                done.add(path)
            elif waited >= SETTLED_SECONDS and not known.error:
                try:
                    frame = Frame.of(read_photo(path), number, time.time() - began, status.st_mtime)
                except GreenflyError as error:
                    pending[path] = known._replace(error=str(error))
                    continue
                done.add(path)
                renamed.add((status.st_ino, *pending.pop(path).state))
                number += 1
                yield frame
            elif waited >= GIVE_UP_SECONDS and not known.is_told:
                pending[path] = known._replace(is_told=True)
                yield Skipped(known.error)
        stop.wait(_LOOK_SECONDS)
    yield from (
        Skipped(each.error) for path, each in pending.items() if each.error and not each.is_told and path.exists()
    )
