"""A small table on standard output."""

from collections.abc import Sequence

from rich.cells import cell_len

from greenfly.io.text import plain_text


def show_table(table: Sequence[Sequence[str]]) -> None:
    """The first row is the heading. The first column is set left and the others right; an empty line follows."""
    rows = [list(map(plain_text, row)) for row in table]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in [rows[0], ["-" * width for width in widths], *rows[1:]]:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        print("  ".join([row[0] + gaps[0], *map(str.__add__, gaps[1:], row[1:])]).rstrip())
    print()
