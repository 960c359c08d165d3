"""The output folder of a run and the tables in it. No file is ever overwritten.

The folder itself may hold the user's photos, so only its subfolders of overlays are hidden from the search for photos.
"""

import itertools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Self

from greenfly.core.extras import require_extra
from greenfly.core.kinds import shown_labels, with_aphids
from greenfly.core.ranges import ALL
from greenfly.core.result import Result
from greenfly.errors import GreenflyError
from greenfly.images.find import OUTPUT_MARKER
from greenfly.io.files import cannot_write
from greenfly.io.tables import Cell
from greenfly.io.text import plain_text, spreadsheet_text

COUNTS = "counts.csv"
DETECTIONS = "detections.csv"
OVERLAYS = "overlays"
HEAT_MAPS = "heat-maps"
LABELS = "predicted-labels"
EARLIER_RUNS = "earlier-runs"
_RUN_FILES = (COUNTS, DETECTIONS, "counts.parquet", "detections.parquet", OVERLAYS, HEAT_MAPS, LABELS)
# Shows that the names above are greenfly's in this folder, and is locked while a run writes there.
_CLAIM = ".greenfly-run"
JOURNAL = ".greenfly-unfinished"
"""Lies beside a run's tables until its last photo is counted."""
_LONGEST_STEM = 240  # bytes; file systems allow 255, and a number and a suffix follow

# The columns of counts.csv that come before the labels'.
_PHOTO_COLUMNS: dict[str, Callable[[Result], Cell]] = {
    "photo": lambda result: result.photo,
    "folder": lambda result: str(Path(result.photo or "").parent),
    "width": lambda result: result.width,
    "height": lambda result: result.height,
    "taken": lambda result: result.taken,
    "lat": lambda result: result.position.lat if result.position else None,
    "lon": lambda result: result.position.lon if result.position else None,
    "model": lambda result: result.model,
    "quality": lambda result: result.quality,
}
_PHOTO_TYPES = dict.fromkeys(_PHOTO_COLUMNS, str) | {"width": int, "height": int, "lat": float, "lon": float}
_LAST_TYPES = {"level": str, "clusters": int, "cover": float}
DETECTION_COLUMNS: dict[str, type] = {"photo": str, "label": str} | dict.fromkeys(
    ("score", "x1", "y1", "x2", "y2"), float
)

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
    if table.name in _RUN_FILES and (table.parent / JOURNAL).exists():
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


def count_columns(labels: Sequence[str]) -> dict[str, type]:
    """Each label names its own column, and two for its range. A name that is taken, such as `width`, gets `_count`."""
    columns, labels = dict[str, type](_PHOTO_TYPES), shown_labels(labels)
    ends = [f"{key}_{end}" for key in (*labels, ALL) for end in ("low", "high")]
    for index, wanted in enumerate([*labels, *ends, *_LAST_TYPES]):
        name = spreadsheet_text(wanted)
        while name in columns or (name in labels and (name != wanted or index >= len(labels))):
            name += "_count"
        columns[name] = int if index < len(labels) else _LAST_TYPES.get(wanted, int)
    return columns


def count_row(result: Result, labels: Sequence[str]) -> list[Cell]:
    counts, labels = with_aphids(result.counts), shown_labels(labels)
    ends = [end for key in (*labels, ALL) for end in (result.range or {}).get(key) or (None, None)]
    infestation = (result.level, None if result.clusters is None else len(result.clusters), result.cover)
    numbers: list[Cell] = [*(counts[label] for label in labels), *ends, *infestation]
    # A photo too poor to count is missing data: a zero would pass for a clean leaf.
    usable = result.quality == "ok"
    return [*(cell(result) for cell in _PHOTO_COLUMNS.values()), *(number if usable else None for number in numbers)]


def detection_rows(result: Result) -> Iterator[list[Cell]]:
    for found in result.to_record()["detections"]:
        yield [result.photo, found["label"], found["score"], *found["box"]]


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
