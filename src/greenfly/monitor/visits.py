"""From records to visits. A unit's photos add up, and a visit is the units of a day, with those that finish it."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise
from statistics import multimode

from greenfly.io.dates import DayNumber, long_day
from greenfly.monitor.records import OPEN_DAYS, UNTREATED, Break, Event, Record, Series, Visit
from greenfly.monitor.tags import Key, Pile, retagging, sort_out

Parts = dict[str, list[Record]]
"""A day's records that name their unit, by that name."""


def gather(records: Iterable[Record], today: date) -> list[Series]:
    """With one visit for each day, even a day without a count, until `with_visits_finished`."""
    return [_series(key, pile) for key, pile in sort_out(records, today).items()]


def with_visits_finished(series: Series, events: Sequence[Event], is_undecided: Callable[[Visit], bool]) -> Series:
    """Counts of the next days join a visit if they are few beside it, or if it left the question open."""
    # A board is read once, and an experiment's days are its design.
    is_by_day = series.kind == "board" or isinstance(series.last_day, DayNumber)
    sprays, visits = [event.day for event in events if event.action == "spray"], series.visits[:1]
    questions = list(series.questions)
    for later in series.visits[1:]:
        visit = visits[-1]
        is_few = 2 * (len(later.units) + later.missing) < len(visit.units)
        is_open = not is_by_day and _may_join(visit, later, sprays)
        if is_open and (is_few or (visit.treatments == later.treatments and is_undecided(visit))):
            late, treatment = later.units, visit.units[0].treatment
            if late and later.treatments != visit.treatments:
                questions.append(retagging(late, treatment))
                late = [unit._replace(treatment=treatment) for unit in late]
            missing, left_out = visit.missing + later.missing, visit.left_out + later.left_out
            visits[-1] = Visit(later.day, visit.units + late, missing, left_out, visit.first_day)
        else:
            visits.append(later)
    return replace(series, visits=[visit for visit in visits if visit.units], questions=questions)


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


def _may_join(visit: Visit, later: Visit, sprays: Sequence[date]) -> bool:
    return (
        (later.day - visit.first_day).days <= OPEN_DAYS
        and bool(visit.units)
        and not any(visit.first_day <= day < later.day for day in sprays)
        and (not later.units or visit.is_picked == later.is_picked)
        and len(visit.models | later.models) <= max(len(visit.models), 1)
        and not _is_recount(visit, later)
    )


def _is_recount(visit: Visit, later: Visit) -> bool:
    """Of the same named units. Scouts who number their leaves from 1 each day reuse only some of the names."""
    names = {unit.unit for unit in visit.units}
    return "" not in names and names == {unit.unit for unit in later.units}


def _series(key: Key, pile: Pile) -> Series:
    visits, questions = daily_visits(pile.days, key.kind == "board")
    missing, last_day = sum(visit.missing for visit in visits), max(pile.days, default=None)
    return Series(*key, visits, missing, last_day, pile.set_aside, [*pile.questions, *questions])


def daily_visits(days: Mapping[date, list[Record]], are_boards: bool = False) -> tuple[list[Visit], list[str]]:
    """One place's units of each day, and the questions that they raise."""
    named = {day: _parts(days[day]) for day in sorted(days)}
    whole = [len(own) for parts in named.values() for own in parts.values() if None not in (p.count for p in own)]
    usual = max(multimode(whole), default=int(are_boards))
    visits, questions = [], []
    for day, parts in named.items():
        units = [record for record in days[day] if not record.unit] if parts else days[day]
        for name, own in parts.items():
            kept = _without_retaken(own, usual)
            if are_boards and len(kept) > usual and whole.count(usual) > 1:
                kept = kept[-usual:]
                questions.append(
                    f"Board {name} has more photos than usual on {long_day(day)}. Were they retakes? The last is used."
                )
            units.append(kept[0] if len(kept) == 1 else _combined(kept))
        counted = [unit for unit in units if unit.count is not None]
        fair = [unit for unit in counted if not unit.picked] or counted
        visits.append(Visit(day, fair, len(units) - len(counted), len(counted) - len(fair), day))
    return visits, questions


def _parts(records: Sequence[Record]) -> Parts:
    parts: Parts = defaultdict(list)
    for record in records:
        if record.unit:
            parts[record.unit].append(record)
    return parts


def _without_retaken(parts: list[Record], usual: int) -> list[Record]:
    """A spoiled photo was retaken if a good one follows it, and the unit has its `usual` number of good ones."""
    good = [part for part in parts if part.count is not None]
    return good if 0 < usual <= len(good) and parts[-1].count is not None else parts


def _combined(parts: Sequence[Record]) -> Record:
    """A unit with a part missing is missing."""

    def total(values: list[float | None]) -> float | None:
        return None if None in values else sum(value or 0 for value in values)

    each = [part.by_label or {} for part in parts]
    return parts[0]._replace(
        by_label={label: sum(own[label] for own in each) for label in each[0] if all(label in own for own in each)},
        count=total([part.count for part in parts]),
        insects=total([part.insects for part in parts]),
        model=" ".join(sorted({part.model for part in parts} - {""})),
        error=math.hypot(*(part.error for part in parts)),
        picked=any(part.picked for part in parts),
    )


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
