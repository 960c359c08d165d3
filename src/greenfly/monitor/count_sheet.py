"""A sheet of counts: `greenfly count`'s own counts.csv, the app's export, or one typed by hand."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import NamedTuple, TypeVar, get_args

from greenfly.batch.output import unfinished_note
from greenfly.core.kinds import ALL_APHIDS, APHID, APHIDS, aphid_count, insect_count
from greenfly.errors import GreenflyError
from greenfly.io.dates import DateOrder, DayNumber
from greenfly.io.documents import reading
from greenfly.io.tables import Table, read_table
from greenfly.io.text import tidy_name, unguarded_text
from greenfly.monitor.count_columns import (
    LABEL_COLUMNS,
    LABEL_PREFIX,
    Counted,
    Counts,
    Rows,
    counts_in,
    label_rows,
    read_counts,
    read_long_counts,
)
from greenfly.monitor.records import PLURALS, RANGE_DEVIATIONS, Action, Event, Kind, Record
from greenfly.monitor.sheet_design import WHEN, WHERE, cells, names, pooled_columns, shared_places, sites_of
from greenfly.monitor.trials import Entry, Trial, some_of, trials_in

Choice = TypeVar("Choice")

KINDS: dict[str, Kind] = {"photo": "", "tiller": "stem", "dish": "", "well": "", "trap": "board", "card": "board"} | {  # type: ignore[assignment]
    name: kind for kind in get_args(Kind) for name in (kind, PLURALS[kind])
}
_ACTIONS: dict[str, Action] = {"sprayed": "spray", "replaced": "new board"} | {name: name for name in get_args(Action)}  # type: ignore[assignment]
_APHIDS = (ALL_APHIDS, APHIDS, APHID, "count")
_NO_COUNTS = "it has no counts. Add a row for each"
_YES_OR_NO = dict.fromkeys(("yes", "y", "true", "1", "x"), True) | dict.fromkeys(("", "no", "n", "false", "0"), False)


class Sheet(NamedTuple):
    records: list[Record]
    events: list[Event]
    notes: list[str]
    photos: list[tuple[Record, str]]
    """Each record with its photo's path, which may be empty."""
    entries: list[Entry]

    @property
    def last_numbered_day(self) -> DayNumber | None:
        """None if its days are dates."""
        last = max(record.day for record in self.records)
        return last if isinstance(last, DayNumber) else None

    def trials(self, controls: Sequence[str] = (), treated: str | None = None) -> list[Trial]:
        """`treated` is a date, or a day's number where the sheet has those."""
        day: date | None = None
        if treated is not None:
            with suppress(ValueError):
                day = DayNumber.of(treated) if self.last_numbered_day else date.fromisoformat(treated)
            if day is None:
                raise GreenflyError(f"Write --treated like {0 if self.last_numbered_day else '2026-06-30'}.")
        known = {record.treatment.casefold(): record.treatment for record in self.records}
        if unknown := [name for name in controls if tidy_name(name).casefold() not in known]:
            choices = some_of(sorted(filter(None, known.values()))) or "it names none; see --by"
            raise GreenflyError(f"No treatment is called {unknown[0]!r}. Give --control one of the sheet's: {choices}.")
        return trials_in(self.entries, self.events, list(map(tidy_name, controls)), day)


def read_sheet(
    file: Path, kind: Kind = "", label: str = APHID, dates: DateOrder | None = None, by: Sequence[str] = ()
) -> Sheet:
    """`kind` serves the rows that name none. `label` is what to follow. `by` are the columns that name treatments."""
    by = [tidy_name(name).lower() for name in by]

    def is_header(columns: Collection[str]) -> bool:
        return all(any(name in columns for name in either) for either in (WHEN, (*WHERE, *by)))

    with reading(file):
        table = read_table(file, is_header)
        if table is None:
            raise ValueError("no row names the columns `date`, `place` and `count`. Add such a header")
        sheet = _sheet(table, kind, label.lower(), dates, by)
    return sheet._replace(notes=[*filter(None, [unfinished_note(file)]), *sheet.notes])


def _sheet(table: Table, kind: Kind, label: str, dates: DateOrder | None, by: Sequence[str]) -> Sheet:
    rows, notes = _dated_rows(table)
    if not rows:
        raise ValueError(_NO_COUNTS)
    sites, by = sites_of(table.columns, rows, by, dates)
    units = names(cells(rows, "unit"))
    if "kind" not in table.columns and any(units.values()) and all(unit.lower() in KINDS for unit in units.values()):
        raise ValueError("its column `unit` holds kinds, but rows of one unit are added up. Call it `kind`")
    kinds = _choices(cells(rows, "kind"), KINDS | {"": kind})
    picked, checked = (_choices(cells(rows, name), _YES_OR_NO) for name in ("picked", "checked"))
    actions = _choices({line: text for line, text in cells(rows, "event").items() if text}, _ACTIONS)
    with_counts = {line: row for line, row in rows.items() if line not in actions or row.get("count")}
    if labels := label_rows(table.columns, with_counts):
        visits = {line: (site, kinds[line]) for line, site in sites.items()}
        counted, corrected = read_long_counts(with_counts, labels, visits, label), dict.fromkeys(rows)
    else:
        counted = read_counts(table.columns, rows, {line: site[:2] for line, site in sites.items()}, label)
        is_corrected = label != APHID and LABEL_PREFIX + label in table.columns  # There, `corrected` is of the aphids.
        corrected = counted.counts if is_corrected else counts_in(rows, "corrected")
    insects = _all_insects(table.columns, rows, counted, label, is_long=bool(labels))
    shared = shared_places([sites[line] for line in with_counts])
    entries, photos = [], []
    for line, count in counted.counts.items():
        row, site, fixed, high = rows[line], sites[line], corrected[line], counted.highs[line]
        if line in actions and count is None and fixed is None:
            continue
        by_eye = checked[line] if "checked" in row else fixed is not None
        error = 0.0 if by_eye or count is None or high is None else max(high - count, 0) / RANGE_DEVIATIONS
        # The model's counts by label are not those of a corrected count.
        by_label = {} if fixed is not None and "all_low" in row else counted.by_label[line]
        if fixed is not None or row.get("quality", "").lower() not in ("", "ok"):
            count = fixed
        model = "" if by_eye else unguarded_text(row.get("model", ""))
        # Leaf 1 of one plot or region is not leaf 1 of the next.
        unit = units[line] and " ".join(filter(None, (site.plot, units[line], row.get("region"))))
        place = _in_trial(site.place, site.trial) if site.place in shared else site.place
        where = (place, count, kinds[line], unit, site.treatment)
        record = Record(site.day, *where, model, error, insects[line], picked[line], by_label)
        entries.append(Entry(record, site.trial, site.plot))
        photos.append((record, unguarded_text(row.get("photo", ""))))
    if not entries:
        raise ValueError(_NO_COUNTS)
    events = []
    for line, action in actions.items():
        day, place, trial, _, plot = sites[line]
        hit = [_in_trial(place, own) for own in shared[place] if trial in ("", own)] if place in shared else [place]
        events += [Event(day, own, action, units[line] and f"{plot} {units[line]}".strip()) for own in hit]
    notes += counted.notes
    if strays := sorted({event.place for event in events} - {entry.record.place for entry in entries}):
        notes.append(f"Events are left out where nothing was counted: {', '.join(strays)}.")
    if with_counts and (pooled := pooled_columns(with_counts, sites, [*by, *LABEL_COLUMNS * bool(labels)])):
        notes.append(f"Rows that differ in `{'` or `'.join(pooled)}` are taken together. To compare them, give --by.")
    return Sheet([entry.record for entry in entries], events, notes, photos, entries)


def _in_trial(place: str, trial: str) -> str:
    return f"{place}, {trial}" if trial else place


def _all_insects(columns: Collection[str], rows: Rows, counted: Counted, label: str, is_long: bool) -> Counts:
    """Aphids included, whichever label is followed. The label `insect` is for those that are no aphids."""
    totals = counts_in(rows, "insects")
    if is_long:
        return totals | {line: insect_count(own) for line, own in counted.by_label.items() if "insect" in own}
    if "insect" not in columns or LABEL_PREFIX + "insect" in columns:
        return totals
    aphids = counted.counts if label == APHID else counts_in(rows, next(filter(columns.__contains__, _APHIDS), ""))
    for line, others in counts_in(rows, "insect").items():
        by_label = counted.by_label[line]
        others = insect_count(by_label) - aphid_count(by_label) if "insect" in by_label else others
        if others is not None and (own := aphids[line]) is not None:
            totals[line] = own + others
    return totals


def _dated_rows(table: Table) -> tuple[dict[int, dict[str, str]], list[str]]:
    """A photo's row may lack a date, as the photo did. One that is listed twice counts once, by its last row."""
    # A photo whose name gave no day has a date, which cannot be put among the days of the rest.
    is_numbered = "date" not in table.columns and any(row.get("day") for row in table.rows.values())
    undated = [line for line, text in cells(table.rows, *["day"] if is_numbered else WHEN).items() if not text]
    if undated and "taken" not in table.columns:
        raise ValueError(f"line {undated[0]} has no date. Fill it in on every row, and remove rows of totals")
    if undated and len(undated) == len(table.rows):
        raise ValueError("none of its photos says when it was taken. Add a column `date`")
    dated, last = table.rows.keys() - undated, {}
    for line in sorted(dated):
        row = table.rows[line]
        is_counted_photo = "folder" in row and row.get("photo") and not row.get("event")
        last[tuple(map(row.get, ("photo", "region", *WHEN))) if is_counted_photo else line] = line
    notes = [f"Left out for lack of a date: {len(undated):,} photos, as on line {undated[0]}."] if undated else []
    if twice := len(dated) - len(last):
        notes.append(f"Listed more than once, and taken from the last row: {twice:,} photos.")
    return {line: table.rows[line] for line in sorted(last.values())}, notes


def _choices(texts: Mapping[int, str], known: Mapping[str, Choice]) -> dict[int, Choice]:
    plain = {text: tidy_name(text.lower().replace("_", " ")) for text in set(texts.values())}
    for line, text in texts.items():
        if plain[text] not in known:
            raise ValueError(f"line {line}: {text!r:.40} is not known. Write one of: {', '.join(filter(None, known))}")
    return {line: known[plain[text]] for line, text in texts.items()}
