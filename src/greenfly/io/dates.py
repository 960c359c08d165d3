"""Dates and times as people and loggers write them. What can be read in two ways is refused, never guessed."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import Literal

from greenfly.io.numbers import parse_number

DateOrder = Literal["dmy", "mdy", "ymd"]

_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_IDLE_WORDS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun", "st", "nd", "rd", "th", "of", "at")
_CLOCK = re.compile(
    r"(?:^|[t\s,]+)(\d\d?):(\d\d)(:\d\d(?:[.,]\d+)?)?\s*(?:([ap])\.?m\.?)?\s*(?:(z|utc|gmt)|([+-]\d\d(?::?\d\d)?))?$"
)
_SERIAL_DAY = re.compile(r"[3-6]\d{4}(?:[.,]\d+)?")
_SERIAL_EPOCH = datetime(1899, 12, 30)
_DAY_NUMBER = re.compile(r"(?:d|day)? ?(-?\d{1,3})(?:[.,]0+)? ?(?:d|days?|da[ati]|dpi)?")
_DAY_ZERO = date(2000, 1, 1).toordinal()
_YEARS = range(1950, 2100)
_LONGEST = 60


class DayNumber(date):
    """A day of an experiment that has no dates. It reckons like a date, and is written like `day 7`."""

    @classmethod
    def of(cls, text: str) -> "DayNumber | None":
        """From `7`, `d7`, `day 7` or `7 DAT`. None for anything else."""
        found = _DAY_NUMBER.fullmatch(text.strip().lower())
        return cls.fromordinal(_DAY_ZERO + int(found[1])) if found else None

    def isoformat(self) -> str:
        return f"day {self.toordinal() - _DAY_ZERO}"

    def __format__(self, form: str) -> str:
        return self.isoformat()


def short_day(day: date) -> str:
    """Like `4 Jun`."""
    return str(day) if isinstance(day, DayNumber) else f"{day.day} {day:%b}"


def long_day(day: date) -> str:
    """Like `4 June 2026`."""
    return str(day) if isinstance(day, DayNumber) else f"{day.day} {day:%B %Y}"


def parse_moment(text: str) -> datetime:
    """One date with its time of day, and its UTC offset if that is written. Raises ValueError."""
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    day, clock = _split(text)
    if len(days := set(_readings(day).values())) != 1 or clock is None:
        raise ValueError(f"{text!r:.40} is not a time like 2026-06-04T09:12:40+02:00")
    return datetime.combine(days.pop(), clock)


def parse_moment_column(cells: Mapping[int, str], order: DateOrder | None) -> dict[int, datetime]:
    """By line, in whole seconds of the local time that is written. Raises ValueError, naming the line."""
    orders = [order] if order else list(_ORDERS)
    readings_of = cache(_readings)
    parsed: dict[int, tuple[dict[DateOrder, date], time]] = {}
    for line, text in cells.items():
        try:
            day, clock = _split(_from_serial(text))
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None
        possible = readings_of(day)
        if not (orders := [each for each in orders if each in possible]):
            cause = "has its day and month in another order than the rest" if possible else "is not a date"
            raise ValueError(f"line {line}: {text!r:.40} {cause}. Write dates like 2026-06-30")
        parsed[line] = possible, (clock or time()).replace(microsecond=0, tzinfo=None)
    for line, (possible, _) in parsed.items():
        if len(days := sorted({possible[each] for each in orders})) > 1:
            raise ValueError(
                f"line {line}: {cells[line]} could be {' or '.join(map(long_day, days))}. "
                f"Say which order the dates are in (--dates {'|'.join(orders)}), or write them like {days[0]}"
            )
    return {line: datetime.combine(possible[orders[0]], clock) for line, (possible, clock) in parsed.items()}


def _from_serial(text: str) -> str:
    """A spreadsheet's cell that lost its format holds the days since 1899."""
    if not _SERIAL_DAY.fullmatch(text):
        return text
    return str(_SERIAL_EPOCH + timedelta(seconds=round(86_400 * parse_number(text))))


def _split(text: str) -> tuple[str, time | None]:
    """The date as it is written, and the time of day."""
    plain = " ".join(text[:_LONGEST].lower().split())
    if not (clock := _CLOCK.search(plain)):
        return plain, None
    hour, minute, second, half, utc, offset = clock.groups("")
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    try:
        return plain[: clock.start()], time.fromisoformat(f"{hours:02}:{minute}{second}{'Z' if utc else offset}")
    except ValueError:
        raise ValueError(f"{text!r:.40} has no valid time of day. Write it like 14:30") from None


def _readings(written: str) -> dict[DateOrder, date]:
    """The day under each order that is possible. A date that shows its own order reads alike under all."""
    if re.fullmatch(r"(19|20)\d{6}", written):
        written = f"{written[:4]}-{written[4:6]}-{written[6:]}"
    words = [word for word in re.findall(r"[^\W\d]+", written) if word[:3] not in _IDLE_WORDS]
    numbers = re.findall(r"\d+", written)
    if len(words) == 1 and words[0][:3] in _MONTHS and len(numbers) == 2:
        year_first = len(numbers[0]) == 4
        numbers = [numbers[not year_first], str(_MONTHS.index(words[0][:3]) + 1), numbers[year_first]]
    elif words or len(numbers) != 3:
        return {}
    shows_order = bool(words) or len(numbers[0]) == 4
    readings = {}
    for order in _ORDERS:
        fields = dict(zip("ymd" if shows_order else order, numbers, strict=True))
        year = int(fields["y"]) + 2000 * (len(fields["y"]) == 2)
        with suppress(ValueError, OverflowError):
            if year in _YEARS:
                readings[order] = date(year, int(fields["m"]), int(fields["d"]))
    return readings
