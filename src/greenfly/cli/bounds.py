"""Checking an option's number. Typer's own range check lets NaN through."""

import math
from collections.abc import Callable

import typer


def within(low: float, high: float) -> Callable[[float | None], float | None]:
    def check(value: float | None) -> float | None:
        if value is not None and not low <= value <= high:
            raise typer.BadParameter(f"give from {low:,.10g} to {high:,.10g}.")
        return value

    return check


def above(low: float, most: float = math.inf) -> Callable[[float | None], float | None]:
    def check(value: float | None) -> float | None:
        if value is not None and not (low < value <= most and math.isfinite(value)):
            limit = f", and at most {most:g}" if most < math.inf else ""
            raise typer.BadParameter(f"give more than {low:g}{limit}.")
        return value

    return check
