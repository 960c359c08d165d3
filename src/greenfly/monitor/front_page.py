"""The one page that a grower is handed, by `greenfly trend --out` and the app alike: where to act first, and how."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from typing import NamedTuple

from greenfly.io.dates import long_day, short_day
from greenfly.monitor.decision import FRESH_DAYS, Decision
from greenfly.monitor.records import Break, Kind, noun
from greenfly.monitor.trend import Trend
from greenfly.report.pages import render

IN_FULL = 12
"""So many places have a chart and a photo, which is what one sheet of paper holds."""
_CHART_DAYS = 70
# As in styles/front_page.css: the sheet within its margins and the letters in pixels, the rest in letters and lines.
_SHEET, _PRINT_SIZES = (718, 979), {"roomy": 12.5, "usual": 10.5, "tight": 9.5, "tighter": 8.5}
_LETTER_WIDTH, _PICTURES_WIDTH, _PICTURES_LINES, _OTHER_LINES = 0.6, 24.6, 4.2, 8
_MARKS = {"new treatment": "T", "another model": "M"}
"""Any other event goes by its first letter."""


class Picture(NamedTuple):
    address: str
    count: float  # type: ignore[assignment]
    name: str
    link: str = ""


class LastVisit(NamedTuple):
    """What tells the photos of a place's last visit from others."""

    place: str
    kind: Kind
    days: frozenset[date]
    arm: str

    @classmethod
    def of(cls, trend: Trend) -> "LastVisit":
        series = trend.series
        days = frozenset(unit.day for visit in series.visits[-1:] for unit in visit.units)
        return cls(series.place, series.kind, days, series.arm)


class _Chart(NamedTuple):
    """Across and up both run from 0 to 1."""

    points: list[tuple[float, float]]
    threshold: float | None
    events: list[tuple[float, str]]
    level: str
    first: str
    last: str
    is_old: bool
    measure: str
    unit: str
    limit: str
    """The threshold, written out."""


class _Place(NamedTuple):
    """It holds no Trend: Jinja's macros leave cycles, which would keep every record alive until a collection."""

    title: str
    link: str
    decision: Decision
    course: str
    age: str
    questions: list[str]


Pictures = Callable[[Sequence[LastVisit]], Sequence[Picture | None]]
"""Gives the photo with the most aphids of each visit."""


def ranked(trends: Iterable[Trend]) -> list[list[Trend]]:
    """Each place's trends, from the most urgent place to the least. The first of each speaks for its place."""
    places: dict[str, list[Trend]] = {}
    for trend in sorted(trends, key=lambda each: (_can_decide(each), each.urgency), reverse=True):
        places.setdefault(trend.title, []).append(trend)
    return sorted(places.values(), key=lambda own: own[0].urgency, reverse=True)


def front_page(trends: Sequence[Trend], pictures: Pictures, link: Callable[[Trend], str], notes: Sequence[str]) -> str:
    """HTML, for styles/front_page.css. `link` leads to a trend's details, and `notes` are on the records as a whole."""
    order = ranked(trends)
    places, leads = [_place(own, link(own[0])) for own in order], [own[0] for own in order[:IN_FULL]]
    charts = list(map(_chart, leads))
    causes = sorted({cause for chart in charts if chart for _, cause in chart.events})
    return render(
        "front_page.html",
        today=long_day(trends[0].today),
        tally=Counter(place.decision.action for place in places),
        notes=notes,
        print_size=_print_size(places[:IN_FULL], notes),
        first=list(zip(places, charts, pictures(list(map(LastVisit.of, leads))), strict=False)),
        others=places[IN_FULL:],
        marks={cause: _MARKS.get(cause, cause[0].upper()) for cause in causes},
    )


def _print_size(places: Sequence[_Place], notes: Sequence[str]) -> str:
    """The largest letters at which the page fits a sheet of Letter, which is shorter than A4, even in a wide font."""

    def height(size: float) -> float:
        def lines(text: str, width: float) -> int:
            return math.ceil(len(text) * _LETTER_WIDTH * size / width)

        room = _SHEET[0] - _PICTURES_WIDTH * size
        total = _OTHER_LINES + sum(lines(note, _SHEET[0]) + 0.5 for note in notes)
        for title, _, decision, course, age, questions in places:
            advice = f"{decision.advice} {decision.next_step}"
            texts = [f"{decision.action:16}{title}{course}{age}", advice, *questions[:1]]
            total += max(sum(lines(text, room) + 0.25 for text in texts), _PICTURES_LINES) + 0.55
        return 1.25 * size * total

    return next((name for name, size in _PRINT_SIZES.items() if height(size) <= _SHEET[1]), "least")


def _can_decide(trend: Trend) -> tuple[bool, bool]:
    """A board always asks for leaves, and must not hide what the leaves beside it say."""
    return trend.rule is not None and trend.rule.unit == trend.series.kind, trend.series.kind not in ("", "board")


def _place(own: Sequence[Trend], link: str) -> _Place:
    lead, *others = own
    boards = [each for each in others if each.series.kind == "board"]
    course = [
        ("" if each is lead else "boards ") + each.growth.direction
        for each in (lead, *boards)
        if each.growth and not _is_old(each)
    ]
    questions = list(dict.fromkeys(question for each in own for question in each.questions))
    return _Place(lead.title, link, lead.decision, ", ".join(course), _age(lead), questions)


def _is_old(trend: Trend) -> bool:
    return (trend.age_days or 0) > FRESH_DAYS


def _age(trend: Trend) -> str:
    if (days := trend.age_days) is None:
        return "no count to go by"
    return "counted " + {0: "today", 1: "yesterday"}.get(days, f"{days:,} days ago")


def _chart(trend: Trend) -> _Chart | None:
    """Of the last weeks. It is drawn by the template, as matplotlib would take a second for a page of them."""
    if not trend.points:
        return None
    latest, level = trend.points[-1].day, trend.points[-1].mean.value
    points = [point for point in trend.points if (latest - point.day).days <= _CHART_DAYS]
    first = points[0].day
    events: list[Break] = [each for each in trend.breaks if first <= each.day <= max(trend.today, latest)]
    last = max([latest, *(each.day for each in events)])
    top = max(trend.threshold or 0, *(point.mean.value for point in points)) or 1

    def across(day: date) -> float:
        return (day - first).days / (last - first).days if last > first else 1

    return _Chart(
        [(across(point.day), point.mean.value / top) for point in points],
        trend.threshold and trend.threshold / top,
        [(across(each.day), each.cause) for each in events],
        f"{level:,.{1 if level < 10 else 0}f}",
        short_day(first) if last > first else "",
        short_day(last),
        _is_old(trend),
        trend.measure.capitalize(),
        "day" if trend.series.kind == "board" else noun(trend.series.kind),
        f"{trend.threshold or 0:,g}",
    )
