"""Trends and trials as tables and charts, for the terminal, `greenfly trend --out` and the app."""

import math
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

from greenfly.monitor.climate import QUANTITIES, ClimateDay, climate_summary
from greenfly.monitor.efficacy import TreatmentEffect
from greenfly.monitor.trend import Trend
from greenfly.report.document import Document, ReportRow, Section, Statistic
from greenfly.report.plots import BLUE, GREEN, GREY, RED, new_figure, to_svg

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_INTERVALS = "In brackets: 95% intervals."


def trend_report(
    trends: Sequence[Trend],
    effects: Sequence[TreatmentEffect],
    climate: list[ClimateDay],
    base: float,
    notes: Sequence[str],
) -> Document:
    sections = [Section("trends", "Trends", rows=list(map(_overview, trends)))]
    if effects:
        sections.append(Section("efficacy", "Efficacy", rows=list(map(_efficacy, effects))))
    for trend in trends:
        chart = partial(trend_chart, trend, climate, 900) if trend.points else None
        sections.append(Section("", f"{trend.title}: {trend.measure}", list(advice(trend)), draw=chart))
    sections.append(Section("visits", "Every visit", rows=[row for trend in trends for row in _visits(trend)]))
    return Document("Aphid trends", [*notes, *heat_note(climate, base), _INTERVALS], sections)


def trend_chart(trend: Trend, climate: Sequence[ClimateDay] = (), width: int = 640) -> str:
    """SVG of a place's counts over time, with its climate beneath on the same days. Empty without a point to show."""
    if not trend.points:
        return ""
    first = trend.series.visits[0].day
    last = max([trend.points[-1].day, first + timedelta(1), *(each.day for each in trend.breaks)])
    logged = {(day.day - first).days: day for day in climate if first <= day.day <= last}
    strips = [name for name in QUANTITIES if any(getattr(day, name) is not None for day in logged.values())]
    with new_figure(width, 260 + 90 * len(strips)) as figure:
        figure.subplots(1 + len(strips), sharex=True, height_ratios=[4] + [1] * len(strips))
        counts, *below = figure.axes
        _draw_counts(counts, trend, first)
        for name, axes in zip(strips, below, strict=True):
            values = {x: getattr(day, name) for x, day in logged.items() if getattr(day, name) is not None}
            axes.plot(list(values), list(values.values()), ".-", color=BLUE, markersize=3)
            axes.set_title(QUANTITIES[name])
        span = (last - first).days
        ticks = {x: first + timedelta(x) for x in range(0, span + 1, math.ceil(span / (width // 90)))}
        labels = [f"{day:%b %Y}" if span > 365 else f"{day.day} {day:%b}" for day in ticks.values()]
        counts.set_xticks(list(ticks), labels)
        counts.set_xlim(-0.03 * span, 1.03 * span + 0.2)
        tooltips = [f"{day}: {mean.value:,.1f}" for day, mean in trend.points]
        return to_svg(figure, trend.measure.capitalize(), {"means": tooltips})


def advice(trend: Trend) -> Iterator[str]:
    action, reason, source = trend.decision
    yield f"{action.capitalize()}. {reason}" + (f" Source: {source}" if source else "")
    yield from (*trend.questions, *trend.notes)


def heat_note(climate: list[ClimateDay], base: float) -> Iterator[str]:
    summary = climate_summary(climate, base)
    if summary["degree_days"] is not None:
        yield (
            f"{summary['degree_days']:,.1f} degree-days above {base:g} °C, in the {summary['days_logged']:g} days "
            f"logged from {climate[0].day} to {climate[-1].day}."
        )


def _overview(trend: Trend) -> ReportRow:
    facts = trend.summary()
    return {
        "Place": trend.title,
        "Last count": facts["date"] or "-",
        "Mean": Statistic(facts["mean"], ",.1f", facts["interval"]),
        "Per": "board and day" if facts["kind"] == "board" else facts["kind"],
        "Trend": facts["direction"] or "-",
        "Growth a day": Statistic(facts["growth_rate"], "+.2f", facts["growth_interval"]),
        "Doubling, days": Statistic(facts["doubling_days"], ",.1f"),
        "Aphid-days": Statistic(facts["aphid_days"], ",.0f"),
        "Days to threshold": Statistic(facts["days_to_threshold"], ",.0f"),
        "Decision": trend.decision.action,
    }


def _visits(trend: Trend) -> Iterator[ReportRow]:
    for visit in trend.to_record()["visits"]:
        yield {
            "Place": trend.title,
            "Kind": trend.series.kind or "photo",
            "Date": visit["date"],
            "Units": visit["units"],
            "Missing": visit["missing"],
            "Aphids": Statistic(visit["mean"], ",.1f", visit["interval"]),
            "All insects": Statistic(visit.get("insects"), ",.1f"),
            "New aphids a day": Statistic(visit.get("catch_per_day"), ",.2f"),
            "And per 100 cm²": Statistic(visit.get("catch_per_day_per_100_cm2"), ",.2f"),
            "New insects a day": Statistic(visit.get("insects_per_day"), ",.2f"),
        }


def _efficacy(effect: TreatmentEffect) -> ReportRow:
    return {
        "Treatment": effect.treatment,
        "Against": effect.control,
        "Before": str(effect.before or "-"),
        "After": str(effect.after),
        "Abbott": Statistic.of(effect.abbott, ".0%"),
        "Henderson-Tilton": Statistic.of(effect.henderson_tilton, ".0%"),
        "Note": effect.note,
    }


def _draw_counts(axes: "Axes", trend: Trend, first: date) -> None:
    """Against the days since `first`. The line is broken wherever the trend restarts."""
    for _, stretch in groupby(trend.points, lambda point: sum(each.day < point.day for each in trend.breaks)):
        axes.plot(*zip(*(((day - first).days, mean.value) for day, mean in stretch), strict=True), color=GREEN)
    days, means = [(day - first).days for day, _ in trend.points], [mean.value for _, mean in trend.points]
    lows, highs = zip(*(mean.interval or (mean.value, mean.value) for _, mean in trend.points), strict=True)
    axes.vlines(days, lows, highs, color=GREEN, linewidth=5, alpha=0.2)
    axes.plot(days, means, "o", color=GREEN, clip_on=False, zorder=3, gid="means")
    insects = {(catch.day - first).days: catch.insects for catch in trend.catches if catch.insects is not None}
    axes.plot(list(insects), list(insects.values()), ".--", color=GREY)
    axes.set_title(trend.measure.capitalize() + (" (dashed: all insects)" if insects else ""), wrap=True)
    # A wide interval is cut off, so that it does not flatten the means.
    highest = max(*means, *insects.values(), trend.threshold or 0)
    axes.set_ylim(0, max(min(1.03 * max(highs), 1.6 * highest), 1.12 * highest) or 1)
    if trend.threshold:
        axes.axhline(trend.threshold, color=RED, linestyle="--", linewidth=1)
        label = f"threshold {trend.threshold:g}"
        axes.text(0.01, trend.threshold, label, color=RED, va="bottom", transform=axes.get_yaxis_transform())
    for each in trend.breaks:
        if each.day >= first:
            x, upright = (each.day - first).days + 0.2, axes.get_xaxis_transform()
            axes.axvline(x, color=BLUE, linestyle=":", linewidth=1)
            axes.text(x, 0.98, each.cause, color=BLUE, rotation=90, ha="right", va="top", transform=upright)
