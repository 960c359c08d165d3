"""Tables as spreadsheets save them: commas, semicolons or tabs, perhaps under a title, with empty rows."""

import csv
import io
import unicodedata
from collections.abc import Callable, Collection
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


def read_table(file: Path, is_header: Callable[[Collection[str]], bool]) -> Table | None:
    """The table under the first row that `is_header`, or None without such a row."""
    text = unicodedata.normalize("NFC", read_text(file))  # or one board's name could count as two
    try:
        for delimiter in ",;\t|":
            reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
            for header in islice(reader, _ROWS_ABOVE_HEADER + 1):
                if is_header(columns := _column_names(header)):
                    _check_unique(columns)
                    filled = ((reader.line_num, row) for row in reader if "".join(row).strip())
                    rows = {line: _cells(row, columns, line) for line, row in filled if _column_names(row) != columns}
                    return Table(columns, rows)
    except csv.Error as error:
        raise ValueError(str(error)) from error
    return None


def _column_names(row: list[str]) -> list[str]:
    return [" ".join(cell.split()).lower() for cell in row]


def _check_unique(columns: list[str]) -> None:
    named = [column for column in columns if column]
    if len(set(named)) < len(named):
        raise ValueError("two columns have the same name")


def _cells(row: list[str], columns: list[str], line: int) -> dict[str, str]:
    if "".join(row[len(columns) :]).strip():
        raise ValueError(f"line {line} has more cells than the header; put quotes round a cell that holds a comma")
    padded = row + [""] * (len(columns) - len(row))
    return {column: cell.strip() for column, cell in zip(columns, padded, strict=False) if column}
