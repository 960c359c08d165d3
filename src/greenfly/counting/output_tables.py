"""The columns of counts.csv and detections.csv, and a CSV file that grows by whole rows."""

import codecs
import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from greenfly.core.files import cannot_write, spreadsheet_text, write_atomically
from greenfly.core.ranges import ALL
from greenfly.core.result import Result

Cell = str | float | None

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
DETECTION_COLUMNS = ("photo", "label", "score", "x1", "y1", "x2", "y2")


def count_columns(labels: Sequence[str]) -> list[str]:
    """Each label names its own column, and two for its range. A name that is taken, such as `width`, gets `_count`."""
    columns = list(_PHOTO_COLUMNS)
    ends = [f"{key}_{end}" for key in (*labels, ALL) for end in ("low", "high")]
    for index, wanted in enumerate([*labels, *ends]):
        name = spreadsheet_text(wanted)
        while name in columns or (name in labels and (name != wanted or index >= len(labels))):
            name += "_count"
        columns.append(name)
    return columns


def count_row(result: Result, labels: Sequence[str]) -> list[Cell]:
    ends = [end for key in (*labels, ALL) for end in (result.range or {}).get(key) or (None, None)]
    numbers = [*(result.counts[label] for label in labels), *ends]
    # A photo too poor to count is missing data: a zero would pass for a clean leaf.
    usable = result.quality == "ok"
    return [*(cell(result) for cell in _PHOTO_COLUMNS.values()), *(number if usable else None for number in numbers)]


def detection_rows(result: Result) -> Iterator[list[Cell]]:
    for found in result.to_record()["detections"]:
        yield [result.photo, found["label"], found["score"], *found["box"]]


class CsvFile:
    """A new table. Text in it never runs as a formula, and None is an empty cell."""

    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        # Without the byte order mark, Excel takes UTF-8 for the local code page.
        write_atomically(path, codecs.BOM_UTF8 + _encode([columns]))
        self._path = path
        self._file = path.open("ab", buffering=0)

    def append(self, rows: Iterable[Sequence[Cell]]) -> None:
        """Add all the rows or none. They go out in one unbuffered write, so a killed process holds none back."""
        data, size = _encode(rows), self._file.tell()
        try:
            while data:  # a disk that is filling up takes a part, and fails only at the next write
                data = data[self._file.write(data) :]
        except OSError as error:
            self._file.truncate(size)
            raise cannot_write(self._path, error) from error

    def close(self) -> None:
        self._file.close()


def _encode(rows: Iterable[Sequence[Cell]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue().encode()
