"""Dates as people write them. A column that can be read in two ways is refused, never guessed."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Literal

DateOrder = Literal["dmy", "mdy", "ymd"]

_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_IDLE_WORDS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun", "st", "nd", "rd", "th", "of", "at")
_CLOCK = re.compile(
    r"(?:^|[t\s,]+)(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s*(?:([ap])\.?m\.?)?\s*(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?)?$"
)
_SPREADSHEET_DAY = re.compile(r"[3-6]\d{4}(?:[.,]\d+)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_YEARS = range(1950, 2100)
_LONGEST = 60


def read_moments(cells: Mapping[int, str], order: DateOrder | None) -> dict[int, datetime]:
    """By line, in the local time that is written. Raises ValueError, naming the line."""
    parts = {text: _split(text, line) for line, text in cells.items()}
    readings = {written: _readings(written) for written, _ in parts.values()}
    orders = [order] if order else list(_ORDERS)
    for line, text in cells.items():
        possible = readings[parts[text][0]]
        if not (left := [each for each in orders if each in possible]):
            cause = "has its day and month in another order than the rest" if possible else "is not a date"
            raise ValueError(f"line {line}: {text!r:.40} {cause}. Write dates like 2026-06-30")
        orders = left
    for line, text in cells.items():
        if len(days := sorted({readings[parts[text][0]][each] for each in orders})) > 1:
            raise ValueError(
                f"line {line}: {text} could be {' or '.join(f'{day.day} {day:%B %Y}' for day in days)}. "
                f"Say which order the dates are in (--dates {'|'.join(orders)}), or write them like {days[0]}"
            )
    return {line: datetime.combine(readings[parts[text][0]][orders[0]], parts[text][1]) for line, text in cells.items()}


def _split(text: str, line: int) -> tuple[str, time]:
    plain = " ".join(text[:_LONGEST].lower().split())
    if _SPREADSHEET_DAY.fullmatch(plain):
        moment = _SPREADSHEET_EPOCH + timedelta(seconds=round(86_400 * float(plain.replace(",", "."))))
        return moment.date().isoformat(), moment.time()
    if not (clock := _CLOCK.search(plain)):
        return plain, time()
    hour = int(clock[1]) % 12 + 12 * (clock[4] == "p") if clock[4] else int(clock[1])
    try:
        return plain[: clock.start()], time(hour, int(clock[2]), int(clock[3] or 0))
    except ValueError:
        raise ValueError(f"line {line}: {text!r:.40} has no valid time of day. Write it like 14:30") from None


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
