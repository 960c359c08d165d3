"""Find the photos among files and folders."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from stat import S_ISDIR

PHOTO_SUFFIXES = frozenset(
    {
        ".avif",
        ".bmp",
        ".heic",
        ".heif",
        ".hif",
        ".jfif",
        ".jpe",
        ".jpeg",
        ".jpg",
        ".mpo",
        ".png",
        ".tif",
        ".tiff",
        ".webp",
    }
)
OUTPUT_MARKER = ".greenfly-overlays"
"""A folder that holds a file of this name holds our own drawings, which must not be counted as photos."""

_SYSTEM_FILES = frozenset({".ds_store", "thumbs.db", "desktop.ini"})
SYSTEM_FOLDERS = frozenset(
    {"__macosx", "@eadir", "$recycle.bin", "#recycle", "lost+found", "system volume information"}
)


def find_photos(paths: Iterable[str | os.PathLike[str]]) -> Iterator[Path]:
    """Files as given, and the photos under each folder in order of name; each file once, however it is reached.

    A missing path or a folder that cannot be listed is yielded too. Reading it then raises the error that names it,
    and the search goes on.
    """
    seen: set[str] = set()
    for path in map(Path, paths):
        if path.name.lower() not in _SYSTEM_FILES and not path.name.startswith("._"):
            yield from _visit(path, seen)


def _visit(path: Path, seen: set[str]) -> Iterator[Path]:
    real = os.path.normcase(os.path.realpath(path))
    if real in seen:
        return
    seen.add(real)
    try:
        entries = sorted(path.iterdir(), key=lambda entry: entry.name)
    except OSError:
        yield path
        return
    for entry in filter(_is_wanted, entries):
        yield from _visit(entry, seen)


def _is_wanted(path: Path) -> bool:
    if path.name.startswith(".") or path.name.lower() in SYSTEM_FOLDERS:
        return False
    try:
        if S_ISDIR(path.stat().st_mode):
            return not (path / OUTPUT_MARKER).exists()
    except OSError:
        return True  # A broken link, or an entry out of reach, may be a folder of photos.
    return path.suffix.lower() in PHOTO_SUFFIXES and path.is_file()
