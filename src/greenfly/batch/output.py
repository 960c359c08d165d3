"""The output folder of a run and the tables in it. No file is ever overwritten.

The folder itself may hold the user's photos, so only its subfolders of overlays are hidden from the search for photos.
"""

import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Self

from greenfly.core.extras import require_extra
from greenfly.errors import GreenflyError
from greenfly.images.find import OUTPUT_MARKER
from greenfly.io.files import cannot_write
from greenfly.io.tables import Cell
from greenfly.io.text import plain_text

COUNTS = "counts.csv"
DETECTIONS = "detections.csv"
TIDY = "tidy.csv"
METHODS = "methods.txt"
OVERLAYS = "overlays"
HEAT_MAPS = "heat-maps"
LABELS = "predicted-labels"
EARLIER_RUNS = "earlier-runs"
_TABLES = (COUNTS, DETECTIONS, TIDY, "counts.parquet", "detections.parquet", "tidy.parquet")
_RUN_FILES = (*_TABLES, METHODS, OVERLAYS, HEAT_MAPS, LABELS)
# Shows that the names above are greenfly's in this folder, and is locked while a run writes there.
_CLAIM = ".greenfly-run"
JOURNAL = ".greenfly-unfinished"
"""Lies beside a run's tables until its last photo is counted."""
_LONGEST_STEM = 240  # bytes; file systems allow 255, and a number and a suffix follow

_ROWS_PER_GROUP = 50_000
_PARQUET_TYPES = {str: "string", int: "int64", float: "float64"}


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


def unfinished_note(table: Path) -> str | None:
    """What to tell the reader of a table whose run was stopped, or is still going."""
    if table.name in _TABLES and (table.parent / JOURNAL).exists():
        return f"{table}: its run is unfinished, so photos are missing. The same `greenfly count` command finishes it."
    return None


def set_aside(folder: Path) -> None:
    """Move the last run's files to `earlier-runs/NUMBER`."""
    try:
        if files := _run_files(folder):
            earlier = folder / EARLIER_RUNS
            earlier.mkdir(exist_ok=True)
            last = max((int(run.name) for run in earlier.iterdir() if run.name.isdecimal()), default=0)
            target = earlier / f"{last + 1:03}"
            target.mkdir()
            if (folder / JOURNAL).exists():
                (target / JOURNAL).touch()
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
        stem = _overlay_stem(photo)
        names = itertools.chain([f"{stem}.jpg"], (f"{stem}-{number}.jpg" for number in itertools.count(2)))
        return next(parent / name for name in names if not os.path.lexists(parent / name))

    def _mark(self) -> None:
        try:
            self._folder.mkdir(exist_ok=True)
            (self._folder / OUTPUT_MARKER).touch()
        except OSError as error:
            raise cannot_write(self._folder, error) from error


def overlay_of(photo: Path, folder: Path) -> Path | None:
    """For a photo as a table names it. Which folder the run's photos shared is no longer known."""
    above = [name for name in photo.parent.parts if name not in ("..", photo.anchor)]
    paths = (folder.joinpath(*above[depth:], f"{_overlay_stem(photo)}.jpg") for depth in range(len(above) + 1))
    return next(filter(Path.is_file, paths), None)


def _overlay_stem(photo: Path) -> str:
    stem = photo.stem if photo.suffix.lower() == ".jpg" else photo.name
    while len(os.fsencode(stem)) > _LONGEST_STEM:
        stem = stem[:-1]
    return stem


class ParquetFile:
    """Written a part at a time. It gets its name when it is closed, since one that was cut short cannot be read."""

    def __init__(self, path: Path, columns: Mapping[str, type]) -> None:
        require_extra("parquet", "Parquet")
        import pyarrow.parquet

        self._path, self._partial = path, path.with_name(f".{path.name}.partial")
        self._schema = pyarrow.schema([(name, _PARQUET_TYPES[kind]) for name, kind in columns.items()])
        self._writer, self._rows = pyarrow.parquet.ParquetWriter(self._partial, self._schema), list[Sequence[Cell]]()

    def append(self, rows: Iterable[Sequence[Cell]]) -> None:
        self._rows += ([plain_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
        if len(self._rows) >= _ROWS_PER_GROUP:
            self._flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._flush()
        self._writer.close()
        self._partial.replace(self._path)

    def _flush(self) -> None:
        import pyarrow

        rows, self._rows = self._rows, []
        try:
            if rows:
                self._writer.write_table(pyarrow.table(list(zip(*rows, strict=True)), schema=self._schema))
        except OSError as error:
            raise cannot_write(self._path, error) from error


def parquet_rows(path: Path, columns: list[str]) -> Iterator[tuple[Any, ...]]:
    require_extra("parquet", "Parquet")
    import pyarrow.parquet

    for batch in pyarrow.parquet.ParquetFile(path).iter_batches(columns=columns):
        yield from zip(*(batch.column(name).to_pylist() for name in columns), strict=True)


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


def _folders_above(photo: Path) -> tuple[str, ...]:
    """The names from the root down, with no `..` among them that could lead out of the output folder."""
    return Path(os.path.normpath(photo.absolute())).parts[1:-1]
