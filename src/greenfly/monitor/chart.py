"""A place's counts over time, with its climate beneath on the same days, as SVG that stands alone."""

import math
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from greenfly.evaluate.markup import text
from greenfly.monitor.climate import QUANTITIES, ClimateDay
from greenfly.monitor.trend import Trend

_LEFT, _RIGHT, _TITLE, _COUNTS, _STRIP, _DATES = 44, 14, 30, 190, 44, 26
_GREEN, _GREY, _RED, _BLUE, _GRID = "#1b7a4b", "#66736a", "#c2410c", "#2563a8", "#e2e6e0"


class _Panel(NamedTuple):
    first: date
    days: int
    width: int
    top: float
    height: float
    low: float
    high: float

    def x(self, day: date, later: float = 0) -> float:
        return round(_LEFT + 8 + ((day - self.first).days + later) / self.days * (self.width - _LEFT - _RIGHT - 16), 1)

    def y(self, value: float) -> float:
        return round(self.top + self.height * (1 - (min(value, self.high) - self.low) / (self.high - self.low)), 1)

    def frame(self, title: str, ticks: Sequence[float]) -> Iterator[str]:
        yield f'<text x="0" y="{self.top - 12}" font-weight="600">{text(title)}</text>'
        for tick in ticks:
            yield f'<path d="M{_LEFT} {self.y(tick)}H{self.width - _RIGHT}" stroke="{_GRID}"/>'
            yield f'<text x="{_LEFT - 6}" y="{self.y(tick) + 4}" text-anchor="end">{tick:g}</text>'

    def line(self, points: Sequence[tuple[date, float]], colour: str, dashes: str = "none") -> str:
        places = " ".join(f"{self.x(day)},{self.y(value)}" for day, value in [*points, *points[-1:]])
        style = f'stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}" stroke-linecap="round"'
        return f'<polyline points="{places}" fill="none" {style} stroke-linejoin="round"/>'


def trend_chart(trend: Trend, climate: Sequence[ClimateDay] = (), width: int = 640) -> str:
    """Empty without a point to show."""
    if not trend.points:
        return ""
    first = trend.series.visits[0].day
    last = max([trend.points[-1].day, first + timedelta(1), *(each.day for each in trend.breaks)])
    insects = [(catch.day, catch.insects) for catch in trend.catches if catch.insects is not None]
    highest = max(
        [point.mean.value for point in trend.points] + [value for _, value in insects] + [trend.threshold or 0]
    )
    reach = max((point.mean.interval or (0, 0))[1] for point in trend.points)
    ticks = _ticks(max(min(reach, 1.6 * highest), 1.05 * highest) or 1)
    panel = _Panel(first, (last - first).days, width, _TITLE, _COUNTS, 0, ticks[-1])
    title = trend.measure.capitalize() + " (dashed: all insects)" * bool(insects)
    marks = [
        *panel.frame(title, ticks),
        *_landmarks(trend, panel),
        panel.line(insects, _GREY, "2 5"),
        *_counts(trend, panel),
    ]
    for name, label in QUANTITIES.items():
        logged = [(day.day, getattr(day, name)) for day in climate if first <= day.day <= last]
        if logged := [(day, value) for day, value in logged if value is not None]:
            low, high = math.floor(min(v for _, v in logged)), math.floor(max(v for _, v in logged)) + 1
            panel = panel._replace(top=panel.top + panel.height + _TITLE + 14, height=_STRIP, low=low, high=high)
            marks += [*panel.frame(label, (low, high)), panel.line(logged, _BLUE)]
    bottom = panel.top + panel.height
    for offset in range(0, panel.days + 1, math.ceil(panel.days / (width // 90))):
        day = first + timedelta(offset)
        label = f"{day:%b %Y}" if panel.days > 365 else f"{day.day} {day:%b}"
        marks.append(f'<text x="{panel.x(day)}" y="{bottom + 19}" text-anchor="middle">{label}</text>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + _DATES}" width="{width}" role="img" '
        f'aria-label="{text(title)}" font-family="system-ui, sans-serif" font-size="12" fill="{_GREY}">'
        f"{''.join(marks)}</svg>"
    )


def _landmarks(trend: Trend, panel: _Panel) -> Iterator[str]:
    if trend.threshold:
        y = panel.y(trend.threshold)
        yield f'<path d="M{_LEFT} {y}H{panel.width - _RIGHT}" stroke="{_RED}" stroke-dasharray="6 4"/>'
        yield f'<text x="{_LEFT + 4}" y="{y - 5}" fill="{_RED}">threshold {trend.threshold:g}</text>'
    for each in trend.breaks:
        if each.day >= panel.first:
            x = panel.x(each.day, 0.2)
            yield f'<path d="M{x} {panel.top}v{panel.height}" stroke="{_BLUE}" stroke-dasharray="3 3"/>'
            turn = f"translate({x - 5} {panel.top + 4}) rotate(-90)"
            yield f'<text transform="{turn}" text-anchor="end" fill="{_BLUE}">{each.cause}</text>'


def _counts(trend: Trend, panel: _Panel) -> Iterator[str]:
    """The line is broken wherever the trend restarts."""
    stretches: dict[int, list[tuple[date, float]]] = {}
    for day, mean in trend.points:
        stretches.setdefault(sum(each.day < day for each in trend.breaks), []).append((day, mean.value))
    yield from (panel.line(stretch, _GREEN) for stretch in stretches.values())
    for day, mean in trend.points:
        if mean.interval:
            low, high = map(panel.y, mean.interval)
            yield f'<path d="M{panel.x(day)} {low}V{high}" stroke="{_GREEN}" stroke-width="7" opacity="0.2"/>'
        tip = f"<title>{day}: {mean.value:,.1f}</title>"
        yield f'<circle cx="{panel.x(day)}" cy="{panel.y(mean.value)}" r="4" fill="{_GREEN}">{tip}</circle>'


def _ticks(highest: float) -> list[float]:
    magnitude = 10.0 ** math.floor(math.log10(highest / 5))
    step = next(step * magnitude for step in (1, 2, 5, 10, 20) if 5 * step * magnitude >= highest)
    return [index * step for index in range(math.ceil(highest / step) + 1)]
