"""A trial: its plots, its control, its date of treatment, and the rounds in which it was counted."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import NamedTuple

from greenfly.monitor.records import UNTREATED, Event, Kind, Record
from greenfly.monitor.visits import daily_visits

ROUND_DAYS = 2
"""A round of counts may end this many days after it began."""
_LEAD_DAYS = 14
"""A spray longer than this before the first count is not the trial's."""
_CONTROLS = (UNTREATED - {""}) | {"untreated control", "untreated check", "negative control", "ctrl", "utc"}


class Plot(NamedTuple):
    treatment: str
    place: str
    name: str = ""
    """Where a place holds several."""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.place, self.name, f"({self.treatment})")))


class Entry(NamedTuple):
    """A record, with the trial and the plot that it names."""

    record: Record
    trial: str = ""
    plot: str = ""


class Sample(NamedTuple):
    """One plot in one round."""

    day: date
    counts: list[float]
    models: frozenset[str]


Round = dict[Plot, Sample]


@dataclass
class Trial:
    name: str
    kind: Kind
    plots: dict[Plot, list[Record]]
    control: str = ""
    """Empty until it is known."""
    treated: date | None = None
    """Counts of that day come before the treatment."""
    notes: list[str] = field(default_factory=list)

    @property
    def treatments(self) -> list[str]:
        """The control first."""
        return sorted({plot.treatment for plot in self.plots}, key=lambda name: (name != self.control, name))

    @cached_property
    def rounds(self) -> list[Round]:
        """A round ends when a plot is counted again, or a treated one for the first time since its treatment."""
        days: dict[date, Round] = defaultdict(dict)
        for plot, records in self.plots.items():
            for sample in _samples(records):
                days[sample.day][plot] = sample
        rounds: list[Round] = []
        start = date.min
        for day, counted in sorted(days.items()):
            is_after = self.treated is not None and start <= self.treated < day
            is_new = is_after and any(plot.treatment != self.control for plot in counted)
            if not rounds or is_new or (day - start).days > ROUND_DAYS or counted.keys() & rounds[-1].keys():
                rounds.append({})
                start = day
            rounds[-1] |= counted
        return rounds


def trials_in(
    entries: Iterable[Entry], events: Sequence[Event], controls: Collection[str] = (), treated: date | None = None
) -> list[Trial]:
    """One for each trial and kind of unit. `controls` and `treated` are the user's word, and win over any guess."""
    groups: dict[tuple[str, Kind], dict[tuple[str, str], list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record, name, plot in entries:
        if record.kind != "board" and not record.picked:
            groups[name, record.kind][record.place, plot].append(record)
    found = []
    for (name, kind), sites in sorted(groups.items()):
        plots = dict(pair for site, records in sites.items() for pair in _plots(*site, records))
        for trial in [Trial(name, kind, plots)] if name else _unnamed(kind, plots):
            trial.control = _control(trial.treatments, controls)
            trial.treated = treated or _treatment_day(trial, events)
            # A grower's log of what was used where is no trial.
            if trial.plots and (name or any(len({plot.treatment for plot in each}) > 1 for each in trial.rounds)):
                found.append(trial)
    return found


def _plots(place: str, name: str, records: list[Record]) -> Iterator[tuple[Plot, list[Record]]]:
    """A plot with one treatment need not name it on every count, and may be called untreated until it has had it."""
    tags = {record.treatment for record in records} - {""}
    own = {tag for tag in tags if tag.casefold() not in UNTREATED} or tags
    if len(own) == 1:
        since = min(record.day for record in records if record.treatment in own)
        if own == tags or all(record.day < since for record in records if record.treatment in tags - own):
            yield Plot(own.pop(), place, name), records
            return
    by_tag = defaultdict(list)
    for record in records:
        by_tag[record.treatment].append(record)
    yield from ((Plot(tag, place, name), by_tag[tag]) for tag in sorted(tags))


def _unnamed(kind: Kind, plots: Mapping[Plot, list[Record]]) -> Iterator[Trial]:
    """A place with treatments side by side is a trial of its own. The places with one each are a trial together."""
    arms = defaultdict(set)
    for plot in plots:
        arms[plot.place].add(plot.treatment)
    groups: dict[str, dict[Plot, list[Record]]] = defaultdict(dict)
    for plot, records in plots.items():
        groups[plot.place if len(arms[plot.place]) > 1 else ""][plot] = records
    for name, own in sorted(groups.items()):
        places, notes = sorted({plot.place for plot in own}), []
        if len(places) > 2:
            notes.append(f"Taken as one trial: {some_of(places)}. If they are several, give each trial a name.")
        elif name and len(groups) > 1:
            notes.append("Taken as a trial of its own. If it is a block of a larger one, give that trial a name.")
        yield Trial(name or "Unnamed trial", kind, own, notes=notes)


def _control(treatments: Sequence[str], chosen: Collection[str]) -> str:
    for names in ({name.casefold() for name in chosen}, _CONTROLS):
        if found := [name for name in treatments if name.casefold() in names]:
            return found[0] if len(found) == 1 else ""
    return ""


def _treatment_day(trial: Trial, events: Sequence[Event]) -> date | None:
    """The first spray or release that fell on treated plots alone while the trial ran, or else shortly before."""
    treated = {plot: records for plot, records in trial.plots.items() if plot.treatment != trial.control}
    if not treated:
        return None
    days = [(record.day, record.treatment == plot.treatment) for plot, own in treated.items() for record in own]
    named, last = min(day for day, is_named in days if is_named), max(days)[0]
    untreated = max((day for day, _ in days if day < named), default=None)
    places = {plot.place for plot in treated}
    others = {plot.place for plot in trial.plots} - places
    sprays = [event for event in events if event.action in ("spray", "biocontrol") and event.day < last]
    on_control = {event.day for event in sprays if event.place in others}
    on_treated = sorted({event.day for event in sprays if event.place in places})
    own = [day for day in on_treated if day not in on_control] or on_treated
    during = [day for day in own if day >= (untreated or named)]
    just_before = [] if untreated else [day for day in own if 0 < (named - day).days <= _LEAD_DAYS]
    day = during[0] if during else just_before[-1] if just_before else untreated
    if day in just_before:
        trial.notes.append(f"The spray or release of {day} is taken for the treatment. If it is not, give the date.")
    if rest := sorted({*on_treated, *on_control} - {day}):
        trial.notes.append(f"Other sprays or releases, not taken for the treatment: {some_of(rest[::-1])}.")
    return day


def _samples(records: Sequence[Record]) -> Iterator[Sample]:
    days: dict[date, list[Record]] = defaultdict(list)
    for record in records:
        days[record.day].append(record)
    for visit in daily_visits(days)[0]:
        if visit.units:
            yield Sample(visit.day, [unit.count or 0 for unit in visit.units], frozenset(visit.models))


def some_of(items: Sequence[object]) -> str:
    return ", ".join(map(str, items[:8])) + (f" and {len(items) - 8:,} more" if items[8:] else "")
