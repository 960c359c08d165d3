"""Checking an option's number. Typer's own range check lets NaN through."""

from collections.abc import Callable

import typer


def within(low: float, high: float) -> Callable[[float | None], float | None]:
    def check(value: float | None) -> float | None:
        if value is not None and not low <= value <= high:
            raise typer.BadParameter(f"give from {low:,.10g} to {high:,.10g}.")
        return value

    return check
