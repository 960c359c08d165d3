"""Slips in dates and names. Each is put right or set aside, and the user is asked about it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import pairwise
from typing import NamedTuple

from greenfly.io.dates import long_day
from greenfly.monitor.records import OPEN_DAYS, Kind, Record, noun

Days = dict[date, list[Record]]

_STRAYS = 2
"""So few records under one tag may be a slip, beside `_OUTNUMBERED` times as many under another."""
_OUTNUMBERED = 3
_SHORTEST_WORD = 4  # "House A" is not "House B" mistyped.
_SEASON_GAP, _AGES = 90, 5 * 365
_TIME_ZONES = timedelta(1)


@dataclass
class Pile:
    """The records of one place, kind and arm."""

    days: Days = field(default_factory=lambda: defaultdict(list))
    set_aside: list[Record] = field(default_factory=list)
    """They may belong to the pile. One whose date is odd has the date `date.max`."""
    questions: list[str] = field(default_factory=list)


class Key(NamedTuple):
    place: str
    kind: Kind
    arm: str


def sort_out(records: Iterable[Record], today: date) -> dict[Key, Pile]:
    piles: dict[tuple[str, Kind], Pile] = defaultdict(Pile)
    for record in records:
        piles[record.place, record.kind].days[record.day].append(record)
    for pile in piles.values():
        _set_aside_odd_dates(pile, today)
    _join_mistyped_places(piles)
    _set_aside_odd_kinds(piles)
    return {Key(*key, arm): own for key, pile in sorted(piles.items()) for arm, own in _arms(pile)}


def is_in_the_future(day: date, today: date) -> bool:
    return day > today + _TIME_ZONES


def is_alike(name: str, other: str) -> bool:
    """Whether one could be the other mistyped."""
    return not _slips(name).isdisjoint(_slips(other))


def _slips(name: str) -> set[str]:
    """Two names share one of these if they differ by spacing, or by one letter or swap in a long word."""
    words = "".join(each if each.isalnum() else " " for each in name.casefold()).split()
    text, found, start = "".join(words), set(), 0
    for word in words:
        if word.isalpha() and len(word) >= _SHORTEST_WORD:
            for at in range(start, start + len(word)):
                found |= {f"{text[:at]}?{text[at + 1 :]}", f"{text[:at]}?{text[at:]}"}
                found.add(f"{text[:at]}<{''.join(sorted(text[at : at + 2]))}>{text[at + 2 :]}")
            found.add(f"{text[: start + len(word)]}?{text[start + len(word) :]}")
        start += len(word)
    # "1-12" is not "11-2".
    numbers = " ".join("".join(each if each.isdigit() else " " for each in name).split())
    return {f"{each} {numbers}" for each in (*found, text)}


def _set_aside_odd_dates(pile: Pile, today: date) -> None:
    days = sorted(pile.days)
    future = [day for day in days if is_in_the_future(day, today)]
    reset = list(_after_a_reset(days[: len(days) - len(future)]))
    for odd, doubt in ((future, "which has not come yet"), (reset, "long before the rest. Was a clock reset")):
        if records := [record for day in odd for record in pile.days.pop(day)]:
            pile.set_aside += [record._replace(day=date.max) for record in records]
            asked = f"{doubt}?" if odd is reset else f"{doubt}."
            pile.questions.append(
                f"Left out until you correct the date: {_some(records)} of {long_day(odd[0])}, {asked}"
            )


def _after_a_reset(days: list[date]) -> Iterator[date]:
    """A clock that loses its battery starts again on a New Year's Day, or many years ago."""
    start = 0
    for end, (day, later) in enumerate(pairwise(days), 1):
        if (gap := (later - day).days) > _SEASON_GAP:
            is_new_year = (days[start].month, days[start].day) == (1, 1)
            if (is_new_year or gap > _AGES) and (day - days[start]).days <= _SEASON_GAP:
                yield from days[start:end]
            start = end


def _join_mistyped_places(piles: dict[tuple[str, Kind], Pile]) -> None:
    """A few counts join the place that was being counted at the time. A whole visit stays where it is."""
    lone = [key for key, pile in piles.items() if len(pile.days) == 1]
    sizes = {key: sum(map(len, pile.days.values())) for key, pile in piles.items()} if lone else {}
    spelled = defaultdict(set)
    for (place, kind), size in sizes.items():
        for slip in _slips(place) if size >= _OUTNUMBERED else ():
            spelled[slip, kind].add((place, kind))
    for key in lone if spelled else ():
        alike = {other for slip in _slips(key[0]) for other in spelled.get((slip, key[1]), ())}
        likelier = [other for other in alike if sizes[other] >= _OUTNUMBERED * sizes[key] and other in piles]
        if len(likelier) != 1:
            continue
        (place, _), pile, main = likelier[0], piles[key], piles[likelier[0]]
        day, records = next(iter(pile.days.items()))
        question = f'Is "{key[0]}", with {_some(records)} on {long_day(day)}, the same place as "{place}"?'
        if _is_outnumbered(day, records, main.days):
            main.days[day] += [record._replace(place=place) for record in piles.pop(key).days[day]]
            main.set_aside += pile.set_aside
            main.questions += [*pile.questions, f"{question} It is taken to be."]
        else:
            for each in (pile, main):
                each.questions.append(f"{question} If so, correct its name.")


def _set_aside_odd_kinds(piles: dict[tuple[str, Kind], Pile]) -> None:
    """A plant among leaves cannot be counted as one. A board among them is usual."""
    for (place, kind), pile in list(piles.items()):
        others: tuple[Kind, ...] = () if kind == "board" or pile.set_aside else ("leaf", "plant", "stem")
        for other in others:
            main = piles.get((place, other))
            if not main or main is pile or len(pile.days) > max(len(main.days) / 2, 1):
                continue
            if all(_is_outnumbered(day, records, main.days) for day, records in pile.days.items()):
                records = [record for own in piles.pop((place, kind)).days.values() for record in own]
                main.set_aside += records
                main.questions.append(
                    f"Left out: {_some(records)} among the {noun(other, 2)}, last on {long_day(max(pile.days))}. "
                    f"Should that be {other}?"
                )
                break


def _is_outnumbered(day: date, records: Collection[Record], others: Days) -> bool:
    near = sum(len(others.get(day + timedelta(apart), ())) for apart in range(-OPEN_DAYS, OPEN_DAYS + 1))
    return _is_stray(len(records), near)


def _is_stray(count: int, beside: int) -> bool:
    return count <= _STRAYS and _OUTNUMBERED * count <= beside


def _arms(pile: Pile) -> Iterator[tuple[str, Pile]]:
    """A place is split by treatment if several are counted side by side, on its last day or more than once."""
    if not any(record.treatment for records in pile.days.values() for record in records):
        yield "", pile
        return
    tags = {day: Counter(record.treatment for record in pile.days[day]) for day in sorted(pile.days)}
    beside = Counter(tag for own in tags.values() if len(own) > 1 for tag in own)
    regular = {tag for tag, days in beside.items() if days > max(len(tags) / 2, 1)}
    meant = {
        day: {tag for tag, count in own.items() if tag in regular or not _is_stray(count, max(own.values()))}
        for day, own in tags.items()
    }
    mixed = [day for day, own in meant.items() if len(own) > 1]
    if len(mixed) < 2 and mixed != [max(tags)]:
        for day, own in tags.items():
            if len(own) > 1:
                _retag(pile, day, dict.fromkeys(own, own.most_common(1)[0][0]))
        yield "", pile
        return
    arms = set().union(*meant.values())
    for day, own in tags.items():
        alike = {tag: [arm for arm in arms if is_alike(tag, arm)] for tag in own.keys() - arms}
        _retag(pile, day, {tag: found[0] if len(found) == 1 else None for tag, found in alike.items()})
    for arm in sorted(arms):
        days = {day: [each for each in records if each.treatment == arm] for day, records in pile.days.items()}
        set_aside = [each for each in pile.set_aside if each.treatment == arm or each.treatment not in arms]
        yield arm, Pile({day: records for day, records in days.items() if records}, set_aside, pile.questions)


def _retag(pile: Pile, day: date, meant: Mapping[str, str | None]) -> None:
    """`meant` has, for a treatment, the one to take it for, or None to set it aside."""
    for tag, other in sorted(meant.items()):
        if tag != other:
            odd = [record for record in pile.days[day] if record.treatment == tag]
            pile.days[day] = [record for record in pile.days[day] if record.treatment != tag]
            if other is None:
                pile.set_aside += odd
            else:
                pile.days[day] += [record._replace(treatment=other) for record in odd]
            pile.questions.append(retagging(odd, other))


def retagging(records: list[Record], meant: str | None) -> str:
    """The question about records that were taken for another treatment than their own, or for none of them."""
    done = "Left out" if meant is None else f"Counted with those that have {_treatment(meant)}"
    day, own = long_day(records[0].day), _treatment(records[0].treatment)
    return f"{done}: {_some(records)} of {day} with {own}. Is that right?"


def _treatment(tag: str) -> str:
    return f'the treatment "{tag}"' if tag else "no treatment"


def _some(records: list[Record]) -> str:
    return f"{len(records):,} {noun(records[0].kind, len(records))}"
