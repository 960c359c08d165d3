"""A sticky board keeps what it has caught, so its news is the difference between two readings."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from statistics import fmean
from typing import NamedTuple

from greenfly.monitor.intervals import Mean, mean_if_known
from greenfly.monitor.periods import Break
from greenfly.monitor.records import Event, Record
from greenfly.monitor.visits import Series, Visit

BOARD_CM = (15.0, 10.0)
UNPROVEN_SPLIT = "On boards the model's split between aphids and other insects is unproven. Trust all insects more."


class Catch(NamedTuple):
    """New catch a board and day, up to `day`."""

    day: date
    aphids: Mean
    insects: float | None


def catches(series: Series, events: Sequence[Event], breaks: Sequence[Break]) -> tuple[list[Catch], list[str]]:
    """The catches, and a question for each total that fell."""
    last: dict[str, Record] = {}
    found, questions = [], []
    for visit in series.visits:
        pairs = []
        for name, now in _readings(visit).items():
            before, last[name] = last.get(name), now
            hung = [e.day for e in events if e.action == "new board" and e.unit in ("", name) and e.day < now.day]
            if hung and (before is None or max(hung) >= before.day):
                before = Record(max(hung), now.place, 0, insects=0)
            if before is None or (before.model and now.model and before.model != now.model):
                continue
            if fall := _fall(before, now):
                questions.append(
                    f"{f'Board {name}' if name else 'The board'} fell {fall} between {before.day} and {now.day}. "
                    "Was it replaced? If so, log a new board; if not, check the two counts."
                )
            elif not any(each.is_treatment and before.day < each.day < now.day for each in breaks):
                pairs.append((before, now))
        if pairs:
            found.append(_catch(visit.day, pairs))
    return found, questions


def _readings(visit: Visit) -> dict[str, Record]:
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


def _fall(before: Record, now: Record) -> str:
    for earlier, later, what in ((before.insects, now.insects, "insects"), (before.count, now.count, "aphids")):
        if earlier is not None and later is not None and later < earlier:
            return f"from {earlier:g} to {later:g} {what}"
    return ""


def _catch(day: date, pairs: Sequence[tuple[Record, Record]]) -> Catch:
    aphids, insects, spans = [], list[float | None](), []
    for before, now in pairs:
        spans.append((now.day - before.day).days)
        aphids.append(((now.count or 0) - (before.count or 0)) / spans[-1])
        insects.append(
            None if now.insects is None or before.insects is None else (now.insects - before.insects) / spans[-1]
        )
    return Catch(day, Mean.of(aphids, fmean(spans)), mean_if_known(insects))
