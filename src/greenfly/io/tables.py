"""Writing CSV files that spreadsheets read rightly and safely."""

import codecs
import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from greenfly.io.files import cannot_write, write_atomically
from greenfly.io.text import spreadsheet_text

Cell = str | float | None


def csv_bytes(rows: Iterable[Sequence[Cell]]) -> bytes:
    """Text never runs as a formula, and None is an empty cell."""
    # Without the byte order mark, Excel takes UTF-8 for the local code page.
    return codecs.BOM_UTF8 + _encode(rows)


def write_csv(path: Path, rows: Iterable[Sequence[Cell]]) -> None:
    write_atomically(path, csv_bytes(rows))


class CsvFile:
    """A new table that grows by whole rows."""

    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        write_csv(path, [columns])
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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()


def _encode(rows: Iterable[Sequence[Cell]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue().encode()
