"""`greenfly trend`."""

import json
import math
from datetime import date
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from greenfly.cli.console import show_note, show_table
from greenfly.cli.options import within

Rules = Annotated[Path | None, typer.Option(metavar="TOML", help="A file of your own rules, to add to greenfly's.")]


def _parse_size(text: str) -> tuple[float, float]:
    try:
        width, height = map(float, text.lower().split("x"))
    except ValueError:
        width = height = math.nan
    if not (0 < width < 1e4 and 0 < height < 1e4):
        raise typer.BadParameter("write it in centimetres, like 15x10.", param_hint="--board-size")
    return width, height


def _parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter("write it like 2026-06-30, or `last`.", param_hint="--as-of") from None


def trend(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="counts.csv from `count`, or a sheet with date, place and count.")
    ],
    kind: Annotated[
        Literal["leaf", "plant", "stem", "board"] | None,
        typer.Option(case_sensitive=False, help="What each row is the whole of, where it does not say."),
    ] = None,
    rule: Annotated[str | None, typer.Option(metavar="NAME", help="The rule to decide by, such as sorghum.")] = None,
    threshold: Annotated[
        float | None, typer.Option(metavar="N", help="Your own threshold, in aphids a leaf, plant or stem.")
    ] = None,
    per: Annotated[
        Literal["leaf", "plant", "stem"] | None,
        typer.Option(case_sensitive=False, help="The unit of --threshold. By default, the kind counted first."),
    ] = None,
    as_of: Annotated[
        str | None, typer.Option(metavar="DATE", help="Advise as on this day, such as 2026-06-30, or `last` count's.")
    ] = None,
    rules: Rules = None,
    board_size: Annotated[str, typer.Option(metavar="WxH", help="Of the sticky boards, in centimetres.")] = "15x10",
    logger: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Temperature, humidity, light and CO2, to plot with the counts.")
    ] = None,
    degrees: Annotated[
        Literal["c", "f"] | None,
        typer.Option(case_sensitive=False, help="The logger's degrees, where its file does not name them."),
    ] = None,
    base: Annotated[
        float, typer.Option(metavar="°C", callback=within(-20, 30), help="The base temperature of degree-days.")
    ] = 4.0,
    dates: Annotated[
        Literal["dmy", "mdy", "ymd"] | None,
        typer.Option(case_sensitive=False, help="The order of day, month and year, where dates do not show it."),
    ] = None,
    label: Annotated[
        str, typer.Option(metavar="NAME", help="The column to follow. `aphid` is all its kinds.")
    ] = "aphid",
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column that names the treatments, such as dose.")
    ] = None,
    control: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="The treatment to compare with. Repeat it for each trial's."),
    ] = None,
    treated: Annotated[
        str | None, typer.Option(metavar="DATE", help="The day of a trial's treatment, if no event gives it.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON record in place of the tables.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write a report with charts, and its tables.")] = None,
) -> None:
    """Is it rising, and do I act? Trends, thresholds and efficacy from counts over time."""
    if rule is not None and threshold is not None:
        raise typer.BadParameter("give --rule or --threshold, not both.")
    if per is not None and threshold is None:
        raise typer.BadParameter("it is the unit of --threshold. A rule has its own.", param_hint="--per")
    today = date.today() if as_of in (None, "last") else _parse_day(str(as_of))
    if rules is not None and rule is None:
        raise typer.BadParameter("name one of them with --rule.", param_hint="--rules")

    from greenfly.io.text import plain_text
    from greenfly.monitor.climate import climate_days, climate_summary
    from greenfly.monitor.count_sheet import read_sheet
    from greenfly.monitor.efficacy import outcome_of
    from greenfly.monitor.front_page import ranked
    from greenfly.monitor.logger_file import Log, read_logger
    from greenfly.monitor.rules import read_rules, rule_named
    from greenfly.monitor.trend import Settings, trends
    from greenfly.monitor.trend_report import advice, trend_report
    from greenfly.monitor.worst_photos import worst_photos
    from greenfly.report.document import claim_for_report, write_document

    settings = Settings(
        None if rule is None else rule_named(rule, read_rules(rules)), threshold, _parse_size(board_size), per or ""
    )
    sheet = read_sheet(file, kind or "", label, dates, by or ())
    log = read_logger(logger, dates, degrees) if logger else Log({}, [])
    climate = climate_days(log.readings, base)
    sheet.notes.extend(log.notes)
    if as_of == "last":
        days = {record.day for record in sheet.records} | {event.day for event in sheet.events}
        today = max((day for day in days if day <= today), default=today)
    elif as_of and sheet.last_numbered_day:
        raise typer.BadParameter("this sheet has numbered days, and is read as on its last.", param_hint="--as-of")
    elif as_of:
        sheet = sheet._replace(
            records=[record for record in sheet.records if record.day <= today],
            events=[event for event in sheet.events if event.day <= today],
            entries=[entry for entry in sheet.entries if entry.record.day <= today],
        )
        if not sheet.records:
            raise typer.BadParameter(f"nothing had been counted by {today}.", param_hint="--as-of")
    found = trends(sheet.records, sheet.events, lambda _: settings, sheet.last_numbered_day or today)
    trials = list(map(outcome_of, sheet.trials(control or (), treated)))
    report = trend_report(found, trials, climate, base, sheet.notes, partial(worst_photos, file, sheet))
    if out is not None:
        claim_for_report(report, out)
        show_note(f"The report is {write_document(report, out)}")
    if as_json:
        record = {
            "places": [each.to_record() for each in found],
            "efficacy": [effect.to_record() for each in trials for effect in each.effects],
            "trials": [each.to_record() for each in trials],
            "climate": climate_summary(climate, base) if logger else None,
            "notes": sheet.notes,
        }
        print(json.dumps(record))
        return
    for section in report.sections:
        if section.name in ("trends", "kinds", "efficacy") or (section.name == "trial-means" and section.notes):
            show_table(section.table)
    lines = [f"{each.title}, {each.measure}: {line}" for own in ranked(found) for each in own for line in advice(each)]
    lines += [f"{each.trial.name}: {note}" for each in trials for note in each.notes]
    if not all(each.trial.control for each in trials):
        lines.append("Name the control with --control.")
    print(*map(plain_text, [*lines, *report.notes]), sep="\n")
