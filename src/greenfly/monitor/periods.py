"""What makes earlier counts no guide to later ones: a treatment, a new board, or another model."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import pairwise
from typing import NamedTuple

from greenfly.monitor.records import Event
from greenfly.monitor.visits import Series

UNTREATED = frozenset({"", "control", "untreated", "none", "no", "check", "-"})


class Break(NamedTuple):
    """It lies after the counts of `day`."""

    day: date
    cause: str
    is_treatment: bool


def breaks_in(series: Series, events: Sequence[Event]) -> list[Break]:
    """`events` are the place's own."""
    is_control = bool(series.arm) and series.arm.casefold() in UNTREATED  # beside treated plots of the same place
    treatments = () if is_control else ("spray", "biocontrol")
    found = [
        Break(event.day, event.action, event.action != "new board")
        for event in events
        if event.action in treatments or (event.action == "new board" and series.kind == "board")
    ]
    return sorted({*found, *_changes(series, found)})


def _changes(series: Series, known: Sequence[Break]) -> Iterator[Break]:
    models: frozenset[str] = frozenset()
    for visit in series.visits:
        if models and visit.models and visit.models != models:
            yield Break(visit.day - timedelta(1), "another model", False)
        models = visit.models or models
    for before, after in pairwise(series.visits):
        is_new = {name.casefold() for name in after.treatments - before.treatments} - UNTREATED
        if is_new and not any(each.is_treatment and before.day <= each.day < after.day for each in known):
            yield Break(after.day - timedelta(1), "new treatment", True)
