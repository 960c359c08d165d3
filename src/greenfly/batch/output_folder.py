"""Where a run's files go, so that no file is ever overwritten.

The folder itself may hold the user's photos, so only its subfolders of overlays are hidden from the search for photos.
"""

import itertools
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from greenfly.errors import GreenflyError
from greenfly.images.find import OUTPUT_MARKER
from greenfly.io.files import cannot_write

COUNTS = "counts.csv"
DETECTIONS = "detections.csv"
OVERLAYS = "overlays"
HEAT_MAPS = "heat-maps"
LABELS = "predicted-labels"
EARLIER_RUNS = "earlier-runs"
_RUN_FILES = (COUNTS, DETECTIONS, "counts.parquet", "detections.parquet", OVERLAYS, HEAT_MAPS, LABELS)
# Shows that the names above are greenfly's in this folder, and is locked while a run writes there.
_CLAIM = ".greenfly-run"
_LONGEST_STEM = 240  # bytes; file systems allow 255, and a number and a suffix follow


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """Hold `folder` for one run."""
    with ExitStack() as stack:
        try:
            _refuse_foreign_files(folder)
            folder.mkdir(parents=True, exist_ok=True)
            _lock(stack.enter_context((folder / _CLAIM).open("ab")), folder)
        except OSError as error:
            raise cannot_write(Path(error.filename or folder), error) from error
        yield


def _run_files(folder: Path) -> list[Path]:
    return [folder / name for name in _RUN_FILES if os.path.lexists(folder / name)]


def _refuse_foreign_files(folder: Path) -> None:
    claimed = (folder / _CLAIM).exists()
    for path in _run_files(folder):
        ours = (path / OUTPUT_MARKER).exists() or not any(path.iterdir()) if path.is_dir() else claimed
        if not ours:
            raise GreenflyError(f"{path}: greenfly did not write this, and leaves it alone. Choose another --out.")


def _lock(claim: BinaryIO, folder: Path) -> None:
    if sys.platform != "win32":  # there, the other run's open tables cannot be moved, which stops this run as well
        import fcntl

        try:
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise GreenflyError(f"{folder}: another run is writing here. Wait, or choose another --out.") from None


def set_aside(folder: Path) -> None:
    """Move the last run's files to `earlier-runs/NUMBER`."""
    try:
        if files := _run_files(folder):
            earlier = folder / EARLIER_RUNS
            earlier.mkdir(exist_ok=True)
            last = max((int(run.name) for run in earlier.iterdir() if run.name.isdecimal()), default=0)
            target = earlier / f"{last + 1:03}"
            target.mkdir()
            for path in files:
                path.rename(target / path.name)
    except OSError as error:
        raise cannot_write(Path(error.filename or folder), error) from error


class OverlayFolder:
    """Overlays, in the same subfolders as their photos have below the folder that they all share."""

    def __init__(self, folder: Path, photos: Sequence[Path]) -> None:
        self._folder = folder
        levels = zip(*map(_folders_above, photos), strict=False)
        self._shared_depth = len(list(itertools.takewhile(lambda names: len(set(names)) == 1, levels)))

    def free_name(self, photo: Path) -> Path:
        """`leaf.jpg` keeps its name and `leaf.png` gives `leaf.png.jpg`; a name that is taken gets a number."""
        if not (self._folder / OUTPUT_MARKER).exists():
            self._mark()
        parent = self._folder.joinpath(*_folders_above(photo)[self._shared_depth :])
        stem = photo.stem if photo.suffix.lower() == ".jpg" else photo.name
        while len(os.fsencode(stem)) > _LONGEST_STEM:
            stem = stem[:-1]
        names = itertools.chain([f"{stem}.jpg"], (f"{stem}-{number}.jpg" for number in itertools.count(2)))
        return next(parent / name for name in names if not os.path.lexists(parent / name))

    def _mark(self) -> None:
        try:
            self._folder.mkdir(exist_ok=True)
            (self._folder / OUTPUT_MARKER).touch()
        except OSError as error:
            raise cannot_write(self._folder, error) from error


def _folders_above(photo: Path) -> tuple[str, ...]:
    """The names from the root down, with no `..` among them that could lead out of the output folder."""
    return Path(os.path.normpath(photo.absolute())).parts[1:-1]
