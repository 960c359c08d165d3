"""Showing how a training run is getting on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from greenfly.cli.console import progress_bar, show_note
from greenfly.train.fit import Status

_PARTS = 100


@contextmanager
def training_progress() -> Iterator[Callable[[Status], None]]:
    """A bar on a terminal, and everywhere a line at the first step and at each tenth of the run."""
    shown: int | None = None

    with progress_bar("Learning", _PARTS) as advance:

        def show(status: Status) -> None:
            nonlocal shown
            reached = int(status.progress * _PARTS)
            if shown is None and status.steps > 1:
                show_note(f"Going on from the checkpoint at {status.progress:.0%}.")
            if shown is None or reached // 10 > shown // 10:
                score = "" if status.ap50 is None else f", AP50 {status.ap50:.2f} on a few validation photos"
                show_note(f"{status.progress:4.0%}  step {status.steps:,}, loss {status.loss:.2f}{score}")
            for _ in range(reached - (shown or 0)):
                advance()
            shown = reached

        yield show
