"""What commands show: tables of results on standard output, and notes, errors and progress on standard error."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from greenfly.errors import GreenflyError
from greenfly.io.text import plain_text


def show_table(table: Sequence[Sequence[str]]) -> None:
    """The first row is the heading. The first column is set left and the others right; an empty line follows."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    heading, *rows = (map(plain_text, row) for row in table)
    shown = Table(*heading, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in shown.columns[1:]:
        column.justify = "right"
    for row in rows:
        shown.add_row(*row)
    # Wider than any table, since Rich would cut figures short to fit a narrow terminal or a pipe.
    Console(width=10_000, height=25, markup=False, emoji=False, highlight=False).print(shown, "")


def show_note(text: str) -> None:
    print(plain_text(text), file=sys.stderr)


def show_error(error: GreenflyError) -> None:
    show_note(f"greenfly: {error}")


@contextmanager
def progress_bar(description: str, total: int) -> Iterator[Callable[[], None]]:
    """Give a function that advances a bar by one. Only terminals show it; printed lines appear above it."""
    if not sys.stderr.isatty():
        yield lambda: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    with Progress(
        description,
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=sys.stdout.isatty(),
    ) as progress:
        task = progress.add_task(description, total=total)
        yield lambda: progress.advance(task)
