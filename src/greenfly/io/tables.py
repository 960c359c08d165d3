"""CSV files, read as spreadsheets save them and written so that spreadsheets read them rightly and safely.

A table that is read may have commas, semicolons or tabs, a title above its header, and empty rows.
"""

import codecs
import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

from greenfly.io.documents import read_text
from greenfly.io.files import cannot_write, write_atomically
from greenfly.io.text import spreadsheet_text, tidy_name

Cell = str | float | None
IsHeader = Callable[[Collection[str]], bool]
Rows = Iterator[tuple[int, list[str]]]

_ROWS_ABOVE_HEADER = 20


@dataclass(frozen=True)
class Table:
    columns: list[str]
    """Lower case and trimmed."""
    rows: dict[int, dict[str, str]]
    """Trimmed cells, by line number and column."""


def read_table(file: Path, is_header: IsHeader) -> Table | None:
    """The table under the first row that `is_header`, or None without such a row."""
    if (table := stream_table(file, is_header)) is None:
        return None
    columns, rows = table
    return Table(columns, {line: {k: v.strip() for k, v in zip(columns, row, strict=True) if k} for line, row in rows})


def stream_table(file: Path, is_header: IsHeader) -> tuple[list[str], Rows] | None:
    """For long tables: the columns, and each row's line number and cells, as they are read."""
    text = read_text(file)
    for delimiter in ",;\t|":
        rows = _rows(text, delimiter)
        for _, header in islice(rows, _ROWS_ABOVE_HEADER + 1):
            if is_header(columns := _column_names(header)):
                if len(named := list(filter(None, columns))) > len(set(named)):
                    raise ValueError("two columns have the same name")
                return columns, _filled(rows, columns)
    return None


def _rows(text: str, delimiter: str) -> Rows:
    # A StringIO would take four bytes a letter.
    lines = (line[0] for line in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        yield from ((reader.line_num, row) for row in reader)
    except csv.Error as error:
        raise ValueError(str(error)) from error


def _filled(rows: Rows, columns: list[str]) -> Rows:
    for line, row in rows:
        if len(row) > len(columns) and "".join(row[len(columns) :]).strip():
            raise ValueError(f"line {line} has more cells than the header; put quotes round a cell that holds a comma")
        is_header = bool(row) and _column_names(row[:1]) == columns[:1] and _column_names(row) == columns
        if "".join(row).strip() and not is_header:
            yield line, row if len(row) == len(columns) else (row + [""] * len(columns))[: len(columns)]


def _column_names(row: list[str]) -> list[str]:
    return [tidy_name(cell).lower() for cell in row]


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
