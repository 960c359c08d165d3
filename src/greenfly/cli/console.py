"""What commands show on standard error: notes, errors and progress. Standard output is for results."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from greenfly.errors import GreenflyError
from greenfly.io.text import plain_text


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
