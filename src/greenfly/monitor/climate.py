"""A climate logger's readings day by day, and the degree-days that they add up to."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple

BASE = 4.0
"""In °C: Myzus persicae does not develop below it (Liu and Meng 1999)."""
QUANTITIES = {"temperature": "Temperature, °C", "humidity": "Humidity, %", "light": "Light", "co2": "CO2, ppm"}

_DAY, _SHORT_GAP = timedelta(1), timedelta(hours=6)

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
