"""A sticky board keeps what it has caught, so its catch is the rise between two readings."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from statistics import fmean
from typing import NamedTuple

from greenfly.core.ranges import spread
from greenfly.io.dates import long_day
from greenfly.monitor.means import Mean, mean_if_known
from greenfly.monitor.records import Break, Event, Record, Series, Visit
from greenfly.monitor.tags import is_alike

_MODEL_NOISE, _EYE_NOISE = 0.35, 0.1
"""A reading's standard deviation, in units of `spread`: 12 and 3 in a count of 100."""
_DEVIATIONS = 2

Readings = dict[str, Record]
"""By the board's name."""


class Catch(NamedTuple):
    """New catch a board and day, up to `day`."""

    day: date
    aphids: Mean
    insects: float | None


def catches(series: Series, events: Sequence[Event], breaks: Sequence[Break]) -> tuple[list[Catch], list[str]]:
    """And the questions that the readings raise."""
    hangings = [event for event in events if event.action == "new board"]
    sprays = [each.day for each in breaks if each.is_treatment and each.restarts]
    last: Readings = {}
    meant: dict[str, str] = {}
    found, questions, previous = [], [], date.min
    for visit in series.visits:
        readings = _readings(visit)
        meant = {name: other for name, other in meant.items() if not {name, other} <= readings.keys()}
        readings = {meant.get(name, name): now for name, now in readings.items()}
        hung = {event.unit for event in hangings if previous <= event.day < visit.day}
        strangers = {name: now for name, now in readings.items() if name not in last and not hung & {"", name}}
        absent = {name: before for name, before in last.items() if before.day == previous and name not in readings}
        for name, other in _same_boards(strangers, absent) if last else ():
            asked = f"On {long_day(visit.day)}, {_board(name)} is new."
            if other is None:
                questions.append(f"{asked} Is its name right? If so, log the day on which it went up.")
            else:
                questions.append(f"{asked} Is it {_board(other)}? It is taken to be.")
                meant[name], readings[other] = other, readings.pop(name)
        pairs = []
        for name, now in readings.items():
            before, last[name] = _start(last.get(name), now, hangings, {"", name, now.unit}), now
            if before is None:
                continue
            if fall := _fall(before, now):
                questions.append(
                    f"{f'Board {name}' if name else 'The board'} fell {fall} between {long_day(before.day)} and "
                    f"{long_day(now.day)}. Was it replaced? If so, log a new board; if not, check the two counts."
                )
                continue
            last[name] = _at_least(before, now)
            if not any(before.day < day < now.day for day in sprays):
                pairs.append((before, last[name]))
        if pairs:
            found.append(_catch(visit.day, pairs))
        previous = visit.day
    names = {unit.unit for visit in series.visits for unit in visit.units}
    unread = {event.unit for event in hangings if event.day < previous} - names - {""}
    return found, questions + [
        f"Board {name} went up, but has no reading. Is its name right?" for name in sorted(unread)
    ]


def _board(name: str) -> str:
    return f"board {name}" if name else "the board without a name"


def _readings(visit: Visit) -> Readings:
    """Boards without names cannot be told apart, so they are followed by their mean."""
    boards: dict[str, list[Record]] = defaultdict(list)
    for unit in visit.units:
        boards[unit.unit].append(unit)
    return {
        name: own[0]._replace(
            count=fmean(unit.count or 0 for unit in own), insects=mean_if_known([unit.insects for unit in own])
        )
        for name, own in boards.items()
    }


def _same_boards(strangers: Readings, absent: Readings) -> Iterator[tuple[str, str | None]]:
    """Each new name, with the board that it stands for: the only one that is gone, or the only one spelled alike."""
    left = dict(absent)
    for name, now in strangers.items():
        is_swap = len(strangers) == len(absent) == 1
        fitting = [other for other in left if (is_swap or is_alike(name, other)) and not _fall(left[other], now)]
        if len(fitting) == 1:
            del left[fitting[0]]
        yield name, fitting[0] if len(fitting) == 1 else None


def _start(before: Record | None, now: Record, hangings: Sequence[Event], names: set[str]) -> Record | None:
    """What a reading is compared with: the last one by the same counter, or the clean board."""
    hung = max((event.day for event in hangings if event.unit in names and event.day < now.day), default=None)
    if hung and (before is None or hung >= before.day):
        return Record(hung, now.place, 0, insects=0)
    return None if before and before.model and now.model and before.model != now.model else before


def _fall(before: Record, now: Record) -> str:
    """One that is more than the counter's noise. All insects tell, where they are known, as they are counted best."""
    earlier, later, what = before.insects, now.insects, "insects"
    if earlier is None or later is None:
        earlier, later, what = before.count or 0, now.count or 0, "aphids"
    noise = math.hypot(*(_MODEL_NOISE if each.model else _EYE_NOISE for each in (before, now))) * spread(earlier)
    return f"from {earlier:g} to {later:g} {what}" if earlier - later > _DEVIATIONS * noise else ""


def _at_least(before: Record, now: Record) -> Record:
    """Nothing leaves a board. Without this, what the counter misses one week would be caught again the next."""
    insects = now.insects if now.insects is None else max(now.insects, before.insects or 0)
    return now._replace(count=max(now.count or 0, before.count or 0), insects=insects)


def _catch(day: date, pairs: Sequence[tuple[Record, Record]]) -> Catch:
    aphids, insects, spans = [], list[float | None](), []
    for before, now in pairs:
        spans.append((now.day - before.day).days)
        aphids.append(((now.count or 0) - (before.count or 0)) / spans[-1])
        insects.append(
            None if now.insects is None or before.insects is None else (now.insects - before.insects) / spans[-1]
        )
    return Catch(day, Mean.of(aphids, fmean(spans)), mean_if_known(insects))
