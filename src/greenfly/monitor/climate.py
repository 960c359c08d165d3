"""A climate logger's table, its readings day by day, and the degree-days that they add up to."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

from greenfly.io.dates import DateOrder, parse_moment_column
from greenfly.io.documents import reading
from greenfly.io.numbers import parse_number_column
from greenfly.io.tables import Table, read_table

BASE = 4.0
"""In °C: Myzus persicae does not develop below it (Liu and Meng 1999)."""
QUANTITIES = {"temperature": "Temperature, °C", "humidity": "Humidity, %", "light": "Light", "co2": "CO2, ppm"}

_DAY, _SHORT_GAP = timedelta(1), timedelta(hours=6)
_NAMES = {
    "temperature": re.compile(r"^(?!.*dew).*(temp|celsius|fahrenheit|°[cf])"),
    "humidity": re.compile(r"^(?!.*abs).*(humid|(?<![a-z])rh(?![a-z]))"),
    "light": re.compile(r"light|lux|illumin|ppfd|(?<![a-z])par(?![a-z])"),
    "co2": re.compile(r"co2|co₂"),
}
_WHEN = re.compile(r"date|time|^day$")
_FAHRENHEIT, _CELSIUS = (
    re.compile(rf"{word}|(?<![a-z])(deg)?{word[0]}(?![a-z])") for word in ("fahrenheit", "celsius")
)
_UNIT = re.compile(r"\s*(°\s?c|%(\s?rh)?|ppm|lux|lx)$", re.IGNORECASE)
_COLDEST, _HOTTEST = -50, 60

Readings = dict[str, dict[datetime, float]]
"""For each of the `QUANTITIES` that was logged."""


class ClimateDay(NamedTuple):
    day: date
    temperature: float | None
    humidity: float | None
    light: float | None
    co2: float | None
    degree_days: float | None
    hours: float
    """How much of the day its degree-days rest on."""


def read_logger(file: Path, dates: DateOrder | None = None, name: str | None = None) -> Readings:
    """A table of times, and any of temperature, humidity, light and CO2. `name` is what messages call the file."""

    def is_header(columns: Collection[str]) -> bool:
        when = [column for column in columns if _WHEN.search(column)]
        others = [column for column in columns if column not in when]
        return bool(when) and any(pattern.search(column) for pattern in _NAMES.values() for column in others)

    with reading(name or file):
        table = read_table(file, is_header)
        if table is None or not table.rows:
            raise ValueError("it has no rows under a column of times and one of temperature, humidity, light or CO2")
        return _readings(table, dates)


def climate_days(readings: Readings, base: float = BASE) -> list[ClimateDay]:
    values: dict[date, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for quantity, logged in readings.items():
        for moment, value in logged.items():
            values[moment.date()][quantity].append(value)
    heat = _degree_days(readings.get("temperature", {}), base)
    days = []
    for day, own in sorted(values.items()):
        temperature, humidity, light, co2 = (fmean(own[name]) if name in own else None for name in QUANTITIES)
        days.append(ClimateDay(day, temperature, humidity, light, co2, *heat.get(day, (None, 0.0))))
    return days


def climate_summary(days: list[ClimateDay], base: float) -> dict[str, object]:
    return {
        "base_celsius": base,
        "degree_days": sum(day.degree_days or 0 for day in days) if any(day.hours for day in days) else None,
        "days_logged": round(sum(day.hours for day in days) / 24, 2),
        "days": [day._asdict() | {"day": day.day.isoformat()} for day in days],
    }


def _readings(table: Table, dates: DateOrder | None) -> Readings:
    when = sorted(
        (name for name in table.columns if _WHEN.search(name) and "zone" not in name), key=lambda n: "date" not in n
    )
    first = min(table.rows)
    has_units = not re.search(r"\d", table.rows[first][when[0]])  # Some loggers put them in a row of their own.
    units = table.rows.pop(first) if has_units and len(table.rows) > 1 else {}
    is_whole = any(":" in row[when[0]] for row in table.rows.values())
    times = {line: " ".join(row[name] for name in when[: 1 if is_whole else 2]) for line, row in table.rows.items()}
    moments, readings = parse_moment_column(times, dates), {}
    for quantity, pattern in _NAMES.items():
        if columns := [name for name in table.columns if pattern.search(name) and name not in when]:
            column = _one_of(columns, quantity)
            cells = {line: _UNIT.sub("", row[column]) for line, row in table.rows.items()}
            numbers = parse_number_column(cells, under_1000=quantity in ("temperature", "humidity"))
            values = {line: value for line, value in numbers.items() if value is not None}
            values = (
                _in_celsius(values, f"{column} {units.get(column, '')}".lower())
                if quantity == "temperature"
                else values
            )
            readings[quantity] = _by_moment(values, moments)
    if not any(readings.values()):
        raise ValueError("it has no readings, only empty cells")
    return readings


def _by_moment(values: dict[int, float], moments: dict[int, datetime]) -> dict[datetime, float]:
    """Several sensors, or a day's readings without their times, share a moment."""
    shared = defaultdict(list)
    for line, value in values.items():
        shared[moments[line]].append(value)
    return {moment: fmean(own) for moment, own in shared.items()}


def _one_of(columns: list[str], quantity: str) -> str:
    celsius = [name for name in columns if not _FAHRENHEIT.search(name)] if quantity == "temperature" else columns
    if len(chosen := celsius or columns) > 1:
        raise ValueError(f"its columns {' and '.join(map(repr, chosen))} both give the {quantity}. Keep one")
    return chosen[0]


def _in_celsius(values: dict[int, float], column: str) -> dict[int, float]:
    if _FAHRENHEIT.search(column) and not _CELSIUS.search(column):
        values = {line: (value - 32) / 1.8 for line, value in values.items()}
    for line, value in values.items():
        if not _COLDEST <= value <= _HOTTEST:
            raise ValueError(
                f"line {line}: {value:g} °C is no air temperature. If the column is in Fahrenheit, put (F) in its "
                "name; if the reading failed, leave the cell empty"
            )
    return values


def _degree_days(temperatures: Mapping[datetime, float], base: float) -> dict[date, tuple[float, float]]:
    """Each reading holds until the next. Across a gap in the log it holds for one usual step, and no longer."""
    moments = sorted(temperatures)
    steps = [after - before for before, after in pairwise(moments)]
    usual = min(timedelta(seconds=median(step.total_seconds() for step in steps)), _DAY) if steps else timedelta()
    totals: dict[date, tuple[float, float]] = {}
    for start, step in zip(moments, [*steps, usual], strict=False):
        warmth, end = max(temperatures[start] - base, 0), start + (step if step <= max(usual, _SHORT_GAP) else usual)
        while start < end:
            stop = min(end, datetime.combine(start.date() + _DAY, time()))
            (degrees, hours), share = totals.get(start.date(), (0.0, 0.0)), (stop - start) / _DAY
            totals[start.date()], start = (degrees + warmth * share, hours + 24 * share), stop
    return totals
