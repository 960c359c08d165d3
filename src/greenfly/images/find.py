"""Find the photos among files and folders."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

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
_SYSTEM_FOLDERS = frozenset({"__macosx", "@eadir", "$recycle.bin", "#recycle", "system volume information"})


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
        names = sorted(os.listdir(path))
    except OSError:
        yield path
        return
    for name in names:
        if _is_wanted(path / name):
            yield from _visit(path / name, seen)


def _is_wanted(path: Path) -> bool:
    if path.name.startswith("."):
        return False
    if os.path.isdir(path):
        return path.name.lower() not in _SYSTEM_FOLDERS and not os.path.exists(path / OUTPUT_MARKER)
    if not os.path.exists(path):
        return True  # A broken link, or an entry out of reach, may be a folder of photos.
    return path.suffix.lower() in PHOTO_SUFFIXES and os.path.isfile(path)
