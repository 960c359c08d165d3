"""Tables as spreadsheets save them: commas, semicolons or tabs, perhaps under a title, with empty rows."""

import csv
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from greenfly.data.formats.parse import read_text

_ROWS_ABOVE_HEADER = 20


@dataclass(frozen=True)
class Table:
    columns: list[str]
    """Lower case and trimmed."""
    rows: dict[int, dict[str, str]]
    """Trimmed cells, by line number and column."""


IsHeader = Callable[[Collection[str]], bool]
Rows = Iterator[tuple[int, list[str]]]


def read_table(file: Path, is_header: IsHeader) -> Table | None:
    """The table under the first row that `is_header`, or None without such a row."""
    if (table := stream_table(file, is_header)) is None:
        return None
    columns, rows = table
    return Table(columns, {line: {k: v.strip() for k, v in zip(columns, row, strict=True) if k} for line, row in rows})


def stream_table(file: Path, is_header: IsHeader) -> tuple[list[str], Rows] | None:
    """For long tables: the columns, and each row's line number and cells, as they are read."""
    text = unicodedata.normalize("NFC", read_text(file))  # or one board's name could count as two
    for delimiter in ",;\t|":
        rows = _rows(text, delimiter)
        for _, header in islice(rows, _ROWS_ABOVE_HEADER + 1):
            if is_header(columns := _column_names(header)):
                _check_unique(columns)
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
    return [" ".join(cell.split()).lower() for cell in row]


def _check_unique(columns: list[str]) -> None:
    named = [column for column in columns if column]
    if len(set(named)) < len(named):
        raise ValueError("two columns have the same name")
