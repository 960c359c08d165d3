"""Trends and trials as tables, for the terminal and for `greenfly trend --out`."""

from collections.abc import Iterator, Sequence

from greenfly.evaluate.document import Document, Figure, Row, Section
from greenfly.monitor.chart import trend_chart
from greenfly.monitor.climate import ClimateDay, climate_summary
from greenfly.monitor.efficacy import Trial
from greenfly.monitor.trend import Trend

_INTERVALS = "In brackets: 95% intervals."


def trend_report(
    trends: Sequence[Trend], trials: Sequence[Trial], climate: list[ClimateDay], base: float, notes: Sequence[str]
) -> Document:
    sections = [Section("trends", "Trends", rows=list(map(_overview, trends)))]
    if trials:
        sections.append(Section("efficacy", "Efficacy", rows=list(map(_efficacy, trials))))
    for trend in trends:
        title = f"{trend.title}: {trend.measure}"
        sections.append(Section("", title, list(advice(trend)), pictures=trend_chart(trend, climate, 900)))
    sections.append(Section("visits", "Every visit", rows=[row for trend in trends for row in _visits(trend)]))
    return Document("Aphid trends", [*notes, *heat_note(climate, base), _INTERVALS], sections)


def advice(trend: Trend) -> Iterator[str]:
    action, reason, source = trend.decision
    yield f"{action.capitalize()}. {reason}" + f" Source: {source}" * bool(source)
    yield from (*trend.questions, *trend.notes)


def heat_note(climate: list[ClimateDay], base: float) -> Iterator[str]:
    summary = climate_summary(climate, base)
    if summary["degree_days"] is not None:
        yield (
            f"{summary['degree_days']:,.1f} degree-days above {base:g} °C, in the {summary['days_logged']:g} days "
            f"logged from {climate[0].day} to {climate[-1].day}."
        )


def _overview(trend: Trend) -> Row:
    facts = trend.summary()
    return {
        "Place": trend.title,
        "Last count": facts["date"] or "-",
        "Mean": Figure(facts["mean"], ",.1f", facts["interval"]),
        "Per": "board and day" if facts["kind"] == "board" else facts["kind"],
        "Trend": facts["direction"] or "-",
        "Growth a day": Figure(facts["growth_rate"], "+.2f", facts["growth_interval"]),
        "Doubling, days": Figure(facts["doubling_days"], ",.1f"),
        "Aphid-days": Figure(facts["aphid_days"], ",.0f"),
        "Days to threshold": Figure(facts["days_to_threshold"], ",.0f"),
        "Decision": trend.decision.action,
    }


def _visits(trend: Trend) -> Iterator[Row]:
    for visit in trend.to_record()["visits"]:
        yield {
            "Place": trend.title,
            "Kind": trend.series.kind or "photo",
            "Date": visit["date"],
            "Units": visit["units"],
            "Missing": visit["missing"],
            "Aphids": Figure(visit["mean"], ",.1f", visit["interval"]),
            "All insects": Figure(visit.get("insects"), ",.1f"),
            "New aphids a day": Figure(visit.get("catch_per_day"), ",.2f"),
            "And per 100 cm²": Figure(visit.get("catch_per_day_per_100_cm2"), ",.2f"),
            "New insects a day": Figure(visit.get("insects_per_day"), ",.2f"),
        }


def _efficacy(trial: Trial) -> Row:
    return {
        "Treatment": trial.treatment,
        "Against": trial.control,
        "Before": str(trial.before or "-"),
        "After": str(trial.after),
        "Abbott": Figure(trial.abbott.value, ".0%", trial.abbott.interval),
        "Henderson-Tilton": Figure(trial.henderson_tilton.value, ".0%", trial.henderson_tilton.interval),
        "Note": trial.note,
    }
