"""A climate logger's table: which columns hold what, in which degrees, and which readings failed."""

import math
import re
from collections import defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta
from pathlib import Path
from statistics import fmean, quantiles
from typing import Literal, NamedTuple, get_args

from greenfly.io.dates import DateOrder, parse_moment_column
from greenfly.io.documents import reading
from greenfly.io.numbers import parse_number_column
from greenfly.io.tables import Table, read_table
from greenfly.monitor.climate import Readings

Degrees = Literal["c", "f"]


class _Quantity(NamedTuple):
    name: str
    """A pattern for its columns."""
    least: float
    most: float
    jump: float
    """No air changes so much from one reading to the next, and straight back."""


_QUANTITIES = {
    "temperature": _Quantity(
        r"^(?!.*dew).*(temp|celsius|fahrenheit|[°º][cf]|[℃℉]|\bt_?(min|max|avg|mean))", -50, 60, 15
    ),
    "humidity": _Quantity(r"^(?!.*abs).*(humid|(?<![a-z])rh(min|max|avg|mean)?(?![a-z]))", 1, 105, 45),
    "light": _Quantity(r"light|lux|illumin|ppfd|(?<![a-z])par(?![a-z])", -20, 330_000, math.inf),
    "co2": _Quantity(r"co2|co₂", 50, 9_990, 2_000),
}
_WHEN = re.compile(r"date|time|^day$")
_NOT_THE_AIR = re.compile(r"soil|leaf|water|substrate|slab|pipe|wet.?bulb|outside|outdoor|set.?point|alarm|unit|std")
_MEAN, _LEAST, _MOST = map(re.compile, (r"mean|avg|average", r"(?<!lu)min(?!ute)|\blow", r"max|\bhi(gh)?\b"))
# A lone letter counts only where a unit would stand: `House C` and `c:1` are none.
_DEGREES: dict[Degrees, re.Pattern[str]] = {
    letter: re.compile(
        rf"{words}|(?:[°º˚*'?�]|deg(?:rees?)?|temp(?:erature)?|[(\[]|^)[ _.,/-]*{letter}(?![a-z:])|_{letter}$"
    )
    for letter, words in zip(get_args(Degrees), ("celsius|centigrade|℃", "fahrenheit|℉"), strict=True)
}
_UNIT = re.compile(r"\s*([°º]?\s?[cf]|[℃℉]|%(\s?rh)?|ppm|lux|lx)$", re.IGNORECASE)
_FAILURE = re.compile(r"-9{3,}([.,]\d*)?|9{5,}|65535|#.*|[A-Za-z]+[ -]?\d+")
_LARGE = re.compile(r"-?\d{4}")
_HOT_FOR_CELSIUS = 40
"""Where a quarter of the readings are above it, degrees without a name may well be Fahrenheit."""
_NEIGHBOURS = timedelta(hours=2)


class Log(NamedTuple):
    readings: Readings
    notes: list[str]


def read_logger(
    file: Path, dates: DateOrder | None = None, degrees: Degrees | None = None, name: str | None = None
) -> Log:
    """`degrees` serves where the file names none. `name` is what messages call the file."""

    def is_header(columns: Collection[str]) -> bool:
        others = [column for column in columns if not _WHEN.search(column)]
        return len(others) < len(columns) and any(_columns(others, quantity) for quantity in _QUANTITIES)

    with reading(name or file):
        table = read_table(file, is_header)
        if table is None or not table.rows:
            raise ValueError("it has no rows under a column of times and one of temperature, humidity, light or CO2")
        return _log(table, dates, degrees)


def _log(table: Table, dates: DateOrder | None, degrees: Degrees | None) -> Log:
    when = sorted(
        (name for name in table.columns if _WHEN.search(name) and "zone" not in name), key=lambda n: "date" not in n
    )
    first = min(table.rows)
    has_units = not re.search(r"\d", table.rows[first][when[0]])  # Some loggers put them in a row of their own.
    units = table.rows.pop(first) if has_units and len(table.rows) > 1 else {}
    is_whole = any(":" in row[when[0]] for row in table.rows.values())
    times = {line: " ".join(row[name] for name in when[: 1 if is_whole else 2]) for line, row in table.rows.items()}
    moments, log = parse_moment_column(times, dates), Log({}, [])
    for quantity, limits in _QUANTITIES.items():
        columns = _chosen(_columns([name for name in table.columns if name not in when], quantity), quantity)
        each = [_values(table, column, quantity, units.get(column, ""), degrees) for column in columns]
        if not each:
            continue
        lines = sorted(each[0], key=moments.__getitem__)
        sound = {
            line: fmean(own[line] for own in each)
            for line in lines
            if all(line in own and limits.least <= own[line] <= limits.most for own in each)
        }
        for line in _glitches(sound, moments, limits.jump):
            del sound[line]
        if failed := sorted(each[0].keys() - sound.keys()):
            example = f"{table.rows[failed[0]][columns[0]]:.20} on line {failed[0]}"
            log.notes.append(f"Left out as failed: {len(failed):,} of the readings of {quantity}, such as {example}.")
        log.readings[quantity] = _by_moment(sound, moments)
    if not any(log.readings.values()):
        raise ValueError("it has no readings, only empty cells and values that no air can have")
    return log


def _columns(names: Collection[str], quantity: str) -> list[str]:
    return [name for name in names if re.search(_QUANTITIES[quantity].name, name)]


def _chosen(columns: list[str], quantity: str) -> list[str]:
    """One column, or a minimum and a maximum to take the middle of."""
    columns = [name for name in columns if not _NOT_THE_AIR.search(name)] or columns
    columns = [name for name in columns if _named(name) != "f"] or columns
    least, most = ([name for name in columns if end.search(name)] for end in (_LEAST, _MOST))
    middles = list(filter(_MEAN.search, columns)) or [name for name in columns if name not in least + most]
    if not middles and len(least) == len(most) == 1:
        return least + most
    if len(chosen := middles or columns) > 1:
        raise ValueError(f"its columns {' and '.join(map(repr, chosen))} both give the {quantity}. Keep one")
    if chosen and not middles:
        raise ValueError(f"its column {chosen[0]!r} gives only an extreme. Add the mean, or the other extreme")
    return chosen


def _values(table: Table, column: str, quantity: str, unit: str, degrees: Degrees | None) -> dict[int, float]:
    """By line. A word such as `Error` is no reading."""
    cells = {line: _UNIT.sub("", row[column]) for line, row in table.rows.items() if re.search(r"\d", row[column])}
    is_small = quantity in ("temperature", "humidity")
    codes = {line for line, text in cells.items() if _FAILURE.fullmatch(text) or (is_small and _LARGE.match(text))}
    numbers = parse_number_column({line: cells[line] for line in cells if line not in codes}, under_1000=is_small)
    values = {line: value for line, value in numbers.items() if value is not None} | dict.fromkeys(codes, -math.inf)
    if quantity == "humidity" and 0 < max((value for value in values.values() if value < 200), default=0) <= 1:
        return {line: 100 * value for line, value in values.items()}
    if quantity != "temperature":
        return values
    beside = [name for name in table.columns if re.search("unit|scale", name)]
    named, unnamed = _named(column) or _named(unit), []
    for line, value in values.items():
        row = table.rows[line]
        written = [row[column].removeprefix(cells[line]), *(row[name] for name in beside)]
        own = next(filter(None, map(_named, filter(None, written))), None) or named or degrees
        if own == "f":
            values[line] = (value - 32) / 1.8
        elif own is None and -50 < value < 140:
            unnamed.append(value)
    if unnamed and (warm := quantiles(unnamed * 2, method="inclusive")[2]) > _HOT_FOR_CELSIUS:
        raise ValueError(
            f"its column {column!r} reaches {warm:g}, and names no degrees. "
            "Say whether they are Fahrenheit (--degrees f|c), or put (F) or (C) in its name"
        )
    return values


def _named(text: str) -> Degrees | None:
    """The first that is named, as a logger's label may follow."""
    found = [(at.start(), letter) for letter, unit in _DEGREES.items() if (at := unit.search(text.lower().strip()))]
    return min(found)[1] if found else None


def _glitches(values: dict[int, float], moments: dict[int, datetime], jump: float) -> list[int]:
    """`values` are in the order of their moments."""
    lines = list(values)
    return [
        line
        for before, line, after in zip(lines, lines[1:], lines[2:], strict=False)
        if moments[before] < moments[line] < moments[after] <= moments[before] + _NEIGHBOURS
        and min(abs(values[line] - values[before]), abs(values[line] - values[after])) > jump
        and abs(values[after] - values[before]) < jump
    ]


def _by_moment(values: dict[int, float], moments: dict[int, datetime]) -> dict[datetime, float]:
    """Several sensors, or a day's readings without their times, share a moment."""
    shared = defaultdict(list)
    for line, value in values.items():
        shared[moments[line]].append(value)
    return {moment: fmean(own) for moment, own in shared.items()}
