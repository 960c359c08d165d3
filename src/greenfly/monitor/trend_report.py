"""Trends as tables and charts, for the terminal, `greenfly trend --out` and the app."""

import math
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

from greenfly.core.kinds import APHID
from greenfly.io.dates import short_day
from greenfly.monitor.climate import QUANTITIES, ClimateDay, climate_summary
from greenfly.monitor.efficacy import Outcome
from greenfly.monitor.front_page import Pictures, front_page, ranked
from greenfly.monitor.makeup import Makeup
from greenfly.monitor.means import Share
from greenfly.monitor.records import Visit, noun
from greenfly.monitor.trend import Trend
from greenfly.monitor.trial_report import trial_sections
from greenfly.report.document import Document, ReportRow, Section, Statistic
from greenfly.report.plots import BLUE, GREEN, GREY, RED, new_figure, to_svg

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_INTERVALS = "In brackets: 95% intervals."


def trend_report(
    trends: Sequence[Trend],
    trials: Sequence[Outcome],
    climate: list[ClimateDay],
    base: float,
    notes: Sequence[str],
    pictures: Pictures,
) -> Document:
    trends = [trend for place in ranked(trends) for trend in place]
    anchors = {trend: f"trend-{number}" for number, trend in enumerate(trends, 1)}
    sections = [Section("trends", "Trends", rows=list(map(_overview, trends)))]
    mixed = [trend for trend in trends if _has_makeup(trend)]
    latest = [(trend, visit) for trend in mixed for visit in trend.series.visits[-1:]]
    if kinds := _makeups(latest):
        sections.append(Section("kinds", "Kinds at the last visit", rows=kinds))
    sections += trial_sections(trials)
    for trend in trends:
        chart = partial(trend_chart, trend, climate, 600) if trend.points else None
        title = f"{trend.title}: {trend.measure}"
        sections.append(Section("", title, list(advice(trend)), draw=chart, anchor=anchors[trend]))
    sections.append(Section("visits", "Every visit", rows=[row for trend in trends for row in _visits(trend)]))
    if every := _makeups([(trend, visit) for trend in mixed for visit in trend.series.visits]):
        sections.append(Section("kinds-by-visit", "Kinds at every visit", rows=every))
    front = partial(front_page, trends, pictures, lambda trend: f"#{anchors[trend]}", notes)
    return Document("Aphids: what to do", [*notes, *heat_note(climate, base), _INTERVALS], sections, front)


def trend_chart(trend: Trend, climate: Sequence[ClimateDay] = (), width: int = 640) -> str:
    """SVG of a place's counts over time, with its shares and climate beneath. Empty without a point to show."""
    if not trend.points:
        return ""
    first = trend.series.visits[0].day
    last = max([trend.points[-1].day, first + timedelta(1), *(each.day for each in trend.breaks)])
    logged = {(day.day - first).days: day for day in climate if first <= day.day <= last}
    strips = [name for name in QUANTITIES if any(getattr(day, name) is not None for day in logged.values())]
    visits = (visit for visit in trend.series.visits if visit.day <= last)
    shares = {(visit.day - first).days: own for visit in visits if (own := _shares(Makeup.of(visit.units)))}
    heights = [4] + [2] * bool(shares) + [1] * len(strips)
    with new_figure(width, 260 + 130 * bool(shares) + 90 * len(strips)) as figure:
        figure.subplots(len(heights), sharex=True, height_ratios=heights)
        counts, *below = figure.axes
        _draw_counts(counts, trend, first)
        if shares:
            _draw_shares(below.pop(0), shares)
        for name, axes in zip(strips, below, strict=True):
            values = (getattr(logged.get(x), name, None) for x in range(max(logged) + 1))
            axes.plot([math.nan if value is None else value for value in values], ".-", color=BLUE, markersize=3)
            axes.set_title(QUANTITIES[name])
        span = (last - first).days
        ticks = {x: first + timedelta(x) for x in range(0, span + 1, math.ceil(span / (width // 90)))}
        labels = [f"{day:%b %Y}" if span > 365 else short_day(day) for day in ticks.values()]
        counts.set_xticks(list(ticks), labels)
        counts.set_xlim(-0.03 * span, 1.03 * span + 0.2)
        tooltips = [f"{day}: {mean.value:,.1f}" for day, mean in trend.points]
        return to_svg(figure, trend.measure.capitalize(), {"means": tooltips})


def advice(trend: Trend) -> Iterator[str]:
    action, reason, source = trend.decision.action, trend.decision.reason, trend.decision.source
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


def _has_makeup(trend: Trend) -> bool:
    return bool(set(trend.series.labels) - {APHID, "insect"})


def _makeups(visits: Sequence[tuple[Trend, Visit]]) -> list[ReportRow]:
    """A row for each label and share, as a column for each would be too wide to read."""
    rows: list[ReportRow] = []
    for trend, visit in visits:
        makeup, unit = Makeup.of(visit.units), noun(trend.series.kind)
        figures = [
            (f"{label} a {unit}", Statistic.of(mean, ",.1f"), mean.units) for label, mean in makeup.means.items()
        ]
        figures += [
            (name, Statistic(own.share, ".0%", own.interval), own.units) for name, own in _shares(makeup).items()
        ]
        where = {"Place": trend.title, "Date": visit.day.isoformat()}
        rows += [{**where, "Figure": name, "Value": value, "Units": units} for name, value, units in figures]
    return rows


def _shares(makeup: Makeup) -> dict[str, Share]:
    shares = {"winged share": makeup.winged, "parasitised share": makeup.parasitised}
    return {name: share for name, share in shares.items() if share}


def _draw_shares(axes: "Axes", shares: dict[int, dict[str, Share]]) -> None:
    """`shares` are by day."""
    for name, colour, marker in (("winged share", BLUE, "^"), ("parasitised share", RED, "o")):
        if own := {x: each[name] for x, each in shares.items() if name in each}:
            values = [each.share for each in own.values()]
            axes.plot(list(own), values, f"{marker}-", color=colour, markersize=4, clip_on=False, label=name)
            lows, highs = zip(*(each.interval or (each.share,) * 2 for each in own.values()), strict=True)
            axes.vlines(list(own), lows, highs, color=colour, linewidth=5, alpha=0.2)
    axes.set_ylim(0, min(max(axes.get_ylim()[1], 0.1), 1))
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}")
    axes.set_title("Shares, %")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderaxespad=0)


def _draw_counts(axes: "Axes", trend: Trend, first: date) -> None:
    """Against the days since `first`. The line is broken wherever the trend restarts."""
    for _, stretch in groupby(trend.points, lambda point: sum(b.restarts and b.day < point.day for b in trend.breaks)):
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
