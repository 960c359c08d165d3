"""A report, written three ways: one HTML page, Markdown, and a CSV file for each table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from greenfly.errors import GreenflyError
from greenfly.evaluate.bootstrap import Estimate
from greenfly.evaluate.markup import page_html, table_html, text
from greenfly.evaluate.report import check_report_path
from greenfly.evaluate.tables import Table, figure, with_interval
from greenfly.io.files import write_atomically
from greenfly.io.tables import Cell, write_csv
from greenfly.io.text import plain_text


class Figure(NamedTuple):
    """A number, with its interval or deviation, and the format to show them in."""

    value: float | None
    form: str = ".3f"
    interval: tuple[float, float] | None = None
    deviation: float | None = None

    @classmethod
    def of(cls, estimate: Estimate, form: str = ".3f") -> "Figure":
        return cls(estimate.value, form, estimate.interval)

    def __str__(self) -> str:
        shown = with_interval(Estimate(self.value, self.interval), self.form)
        return shown if self.deviation is None else f"{shown} ± {figure(self.deviation, self.form)}"


Row = dict[str, str | int | Figure]


@dataclass(frozen=True)
class Section:
    name: str
    """Of its CSV file."""
    title: str
    notes: Sequence[str] = ()
    rows: Sequence[Row] = ()
    pictures: str = ""
    """HTML, for the page alone."""

    @property
    def table(self) -> Table:
        cells = ([f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row.values()] for row in self.rows)
        return [list(self.rows[0]), *cells]


@dataclass(frozen=True)
class Document:
    title: str
    notes: Sequence[str]
    sections: Sequence[Section]

    @property
    def headline(self) -> Table:
        return self.sections[0].table


def claim_for_report(document: Document, folder: Path) -> None:
    """A report may replace an earlier one, and no other file."""
    names = ["report.md", *(f"{section.name}.csv" for section in document.sections if section.rows)]
    check_report_path(folder / "report.html")
    taken = [folder / name for name in names if (folder / name).exists()]
    if taken and not (folder / "report.html").exists():
        raise GreenflyError(f"{taken[0]}: greenfly did not write this, and leaves it alone. Choose another --out.")


def write_document(document: Document, folder: Path) -> Path:
    """Gives the page's path."""
    for section in document.sections:
        if section.rows:
            write_csv(folder / f"{section.name}.csv", _plain_table(section.rows))
    write_atomically(folder / "report.md", "\n\n".join(_markdown(document)).encode() + b"\n")
    write_atomically(folder / "report.html", page_html(document.title, _html(document), wide=True).encode())
    return folder / "report.html"


def _html(document: Document) -> Iterator[str]:
    yield from (f"<p>{text(note)}</p>" for note in document.notes)
    for section in document.sections:
        yield f"<h2>{text(section.title)}</h2>"
        yield from (f"<p>{text(note)}</p>" for note in section.notes)
        yield (table_html(section.table) if section.rows else "") + section.pictures


def _markdown(document: Document) -> Iterator[str]:
    yield f"# {_escaped(document.title)}"
    yield from map(_escaped, document.notes)
    for section in document.sections:
        yield f"## {_escaped(section.title)}"
        yield from map(_escaped, section.notes)
        if section.rows:
            heading, *rows = ([_escaped(cell) for cell in row] for row in section.table)
            yield "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *rows])
        if section.pictures:
            yield "The pictures are in [report.html](report.html)."


def _escaped(words: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", plain_text(words))


def _plain_table(rows: Sequence[Row]) -> list[Sequence[Cell]]:
    """Numbers are plain, and the ends of an interval have columns of their own."""
    records = [dict(pair for column, cell in row.items() for pair in _columns(column, cell)) for row in rows]
    columns = list(dict.fromkeys(column for record in records for column in record))
    return [columns, *([record.get(column) for column in columns] for record in records)]


def _columns(name: str, cell: str | int | Figure) -> Iterator[tuple[str, Cell]]:
    if not isinstance(cell, Figure):
        yield name, cell
        return
    yield name, None if cell.value is None else round(cell.value, 5)
    spread = dict(zip(("low", "high"), cell.interval or (), strict=False)) | {"deviation": cell.deviation}
    yield from ((f"{name} {part}", round(value, 5)) for part, value in spread.items() if value is not None)
