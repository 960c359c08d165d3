"""When and where each row of a sheet was counted, and in which trial, treatment and plot."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from pathlib import PurePosixPath
from typing import NamedTuple

from greenfly.io.dates import DateOrder, DayNumber, parse_moment_column
from greenfly.io.text import tidy_name, unguarded_text
from greenfly.monitor.count_columns import Rows

WHEN = ("date", "day", "taken")
_GROUPS = ("genotype", "variety", "cultivar", "accession", "line", "strain")
"""They are the treatments of a sheet that has no places. In a grower's, they only describe the crop."""
_REPLICATES = ("rep", "replicate", "block")
WHERE = ("place", "folder", "trial", "treatment", "plot", *_GROUPS)
_READ = {
    *(*WHEN, *_REPLICATES, "place", "folder", "trial", "treatment", "plot", "kind", "unit", "region", "event"),
    *("photo", "width", "height", "lat", "lon", "model", "quality", "level", "picked", "checked"),
}
_ONE_PLACE = "Experiment"


class Site(NamedTuple):
    day: date
    place: str
    trial: str
    treatment: str
    plot: str


def sites_of(
    columns: Collection[str], rows: Rows, by: Sequence[str], dates: DateOrder | None
) -> tuple[dict[int, Site], Sequence[str]]:
    """Also the columns that name the treatments, which are `by` if that is given."""
    if unknown := [name for name in by if name not in columns]:
        raise ValueError(f"it has no column `{unknown[0]}`. Give --by one of: {', '.join(filter(None, columns))}")
    by = by or [name for name in ("treatment", *_GROUPS * ("place" not in columns)) if name in columns][:1]
    treatments = names({line: " ".join(row[name] for name in by) for line, row in rows.items()})
    trials, plots = names(cells(rows, "trial")), names(cells(rows, "plot", *_REPLICATES * bool(by)))
    if totals := [line for line, name in treatments.items() if name.casefold() in ("total", "sum", "mean", "average")]:
        raise ValueError(f"line {totals[0]} sums up other rows. Remove it")
    days = _days(rows, dates)
    if "place" in columns:
        places = names(cells(rows, "place", "folder"))
    elif "folder" in columns and not any(plots.values()) and not isinstance(days[min(days)], DayNumber):
        places = names({line: _without_date(row) for line, row in rows.items()})
    else:
        places = {line: trial or _ONE_PLACE for line, trial in trials.items()}
    if lacking := [line for line, place in places.items() if not place]:
        raise ValueError(f"line {lacking[0]} names no place. Fill it in on every row")
    return {line: Site(days[line], places[line], trials[line], treatments[line], plots[line]) for line in rows}, by


def shared_places(sites: Collection[Site]) -> dict[str, list[str]]:
    """The trials of each place that has several at once. Their counts must not be followed as one."""
    trials = defaultdict(set)
    for site in sites:
        trials[site.place, site.day].add(site.trial)
    shared = {place for (place, _), own in trials.items() if len(own - {""}) > 1}
    return {place: sorted({site.trial for site in sites if site.place == place}) for place in shared}


def pooled_columns(rows: Rows, sites: Mapping[int, Site], used: Collection[str]) -> list[str]:
    """Columns of names that divide a visit's rows into groups, and that nothing here reads."""
    pooled = []
    for name in next(iter(rows.values())):
        if name not in _READ and name not in used and all(row[name][:1].isalpha() for row in rows.values()):
            sizes = Counter((sites[line], row[name].casefold()) for line, row in rows.items())
            if len({site for site, _ in sizes}) < len(sizes) < len(rows):
                pooled.append(name)
    return pooled


def cells(rows: Rows, *columns: str) -> dict[int, str]:
    """Each row's first that is filled."""
    return {line: next(filter(None, map(row.get, columns)), "") for line, row in rows.items()}


def names(texts: Mapping[int, str]) -> dict[int, str]:
    """Names that differ only in case or spacing are one, spelled as it first was."""
    first: dict[str, str] = {}
    tidy = {text: tidy_name(unguarded_text(text)) for text in set(texts.values())}
    return {line: first.setdefault(tidy[text].casefold(), tidy[text]) for line, text in texts.items()}


def _days(rows: Rows, dates: DateOrder | None) -> Mapping[int, date]:
    texts = cells(rows, *WHEN)
    numbers = {text: DayNumber.of(text) for text in set(texts.values())}
    numbered = {line: day for line, text in texts.items() if (day := numbers[text]) and not rows[line].get("date")}
    if len(numbered) == len(rows):
        return numbered
    if numbered:
        line = min(rows.keys() - numbered.keys())
        raise ValueError(f"line {line}: {texts[line]!r:.40} is not a day's whole number, as the others are. Correct it")
    return {line: moment.date() for line, moment in parse_moment_column(texts, dates).items()}


def _without_date(row: Mapping[str, str]) -> str:
    """A house is the same place in each week's folder."""
    day, parts = row.get("date") or row.get("day"), PurePosixPath(row["folder"].replace("\\", "/")).parts
    if not day or day not in row["folder"]:
        return row["folder"]
    return str(PurePosixPath(*filter(None, (part.replace(day, "").strip(" _-") for part in parts))))
