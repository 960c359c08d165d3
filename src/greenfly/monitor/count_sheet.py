"""A sheet of counts: `greenfly count`'s own counts.csv, the app's export, or one typed by hand."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar, get_args

from greenfly.core.kinds import APHID, aphid_count, insect_count
from greenfly.io.dates import DateOrder, parse_moment_column
from greenfly.io.documents import reading
from greenfly.io.tables import Table, read_table
from greenfly.io.text import tidy_name, unguarded_text
from greenfly.monitor.count_columns import LABEL_PREFIX, counts_in, read_counts
from greenfly.monitor.records import PLURALS, RANGE_DEVIATIONS, Action, Event, Kind, Record

Choice = TypeVar("Choice")

_KINDS: dict[str, Kind] = {"photo": "", "tiller": "stem", "trap": "board", "card": "board"} | {  # type: ignore[assignment]
    name: kind for kind in get_args(Kind) for name in (kind, PLURALS[kind])
}
_ACTIONS: dict[str, Action] = {"sprayed": "spray", "replaced": "new board"} | {name: name for name in get_args(Action)}  # type: ignore[assignment]
_YES_OR_NO = dict.fromkeys(("yes", "y", "true", "1", "x"), True) | dict.fromkeys(("", "no", "n", "false", "0"), False)


class Sheet(NamedTuple):
    records: list[Record]
    events: list[Event]
    notes: list[str]
    photos: list[tuple[Record, str]]
    """Each record with its photo's path, which may be empty."""


def read_sheet(file: Path, kind: Kind = "", label: str = APHID, dates: DateOrder | None = None) -> Sheet:
    """`kind` serves the rows that name none. `label` is the column to follow, by default the aphids of all kinds."""

    def is_header(columns: Collection[str]) -> bool:
        return all(any(name in columns for name in names) for names in (("date", "taken"), ("place", "folder")))

    with reading(file):
        table = read_table(file, is_header)
        if table is None:
            raise ValueError("no row names the columns `date`, `place` and `count`. Add such a header")
        return _sheet(table, kind, label.lower(), dates)


def _sheet(table: Table, kind: Kind, label: str, dates: DateOrder | None) -> Sheet:
    rows, notes = _dated_rows(table)

    def cells(*columns: str) -> dict[int, str]:
        return {line: next(filter(None, map(row.get, columns)), "") for line, row in rows.items()}

    moments = parse_moment_column(cells("date", "taken"), dates)
    places, units, treatments = (_names(cells(*names)) for names in (("place", "folder"), ("unit",), ("treatment",)))
    kinds, picked = _choices(cells("kind"), _KINDS | {"": kind}), _choices(cells("picked"), _YES_OR_NO)
    visits = {line: (moments[line].date(), places[line]) for line in rows}
    counted = read_counts(table.columns, rows, visits, label)
    corrected, others, insects = (counts_in(rows, column) for column in ("corrected", "insect", "insects"))
    if label != APHID and LABEL_PREFIX + label in table.columns:  # There, `corrected` is of the aphids.
        corrected = counted.counts
    notes += counted.notes
    if "kind" not in table.columns and any(units.values()) and all(unit.lower() in _KINDS for unit in units.values()):
        raise ValueError("its column `unit` holds kinds, but rows of one unit are added up. Call it `kind`")
    checked = _choices(cells("checked"), _YES_OR_NO)
    actions = _choices({line: text for line, text in cells("event").items() if text}, _ACTIONS)
    records, photos = [], []
    for line, row in rows.items():
        if not places[line]:
            raise ValueError(f"line {line} names no place. Fill it in on every row")
        count, fixed, high, other = counted.counts[line], corrected[line], counted.highs[line], others[line]
        if line in actions and count is None and fixed is None:
            continue
        by_eye = checked[line] if "checked" in row else fixed is not None
        error = 0.0 if by_eye or count is None or high is None else max(high - count, 0) / RANGE_DEVIATIONS
        by_label = counted.by_label[line]
        other = other if "insect" not in by_label else insect_count(by_label) - aphid_count(by_label)
        total = insects[line] if other is None or count is None or LABEL_PREFIX + "insect" in row else count + other
        if fixed is not None and "all_low" in row:  # The model's counts by label are not those of the corrected count.
            by_label = {}
        if fixed is not None or row.get("quality", "").lower() not in ("", "ok"):
            count = fixed
        model = "" if by_eye else unguarded_text(row.get("model", ""))
        where = (places[line], count, kinds[line], units[line], treatments[line])
        records.append(Record(moments[line].date(), *where, model, error, total, picked[line], by_label))
        photos.append((records[-1], unguarded_text(row.get("photo", ""))))
    if not records:
        raise ValueError("it has no counts. Add a row for each")
    if strays := sorted({places[line] for line in actions} - {record.place for record in records}):
        notes.append(f"Events are left out where nothing was counted: {', '.join(strays)}.")
    events = [Event(moments[at].date(), places[at], act, units[at]) for at, act in actions.items()]
    return Sheet(records, events, notes, photos)


def _dated_rows(table: Table) -> tuple[dict[int, dict[str, str]], list[str]]:
    """A photo's row may lack a date, as the photo did. One that is listed twice counts once, by its last row."""
    undated = [line for line, row in table.rows.items() if not (row.get("date") or row.get("taken"))]
    if undated and "taken" not in table.columns:
        raise ValueError(f"line {undated[0]} has no date. Fill it in on every row, and remove rows of totals")
    if undated and len(undated) == len(table.rows):
        raise ValueError("none of its photos says when it was taken. Add a column `date`")
    dated, last = table.rows.keys() - undated, {}
    for line in sorted(dated):
        row = table.rows[line]
        is_counted_photo = "folder" in row and row.get("photo") and not row.get("event")
        last[(row["photo"], row.get("taken"), row.get("date")) if is_counted_photo else line] = line
    notes = [f"Left out for lack of a date: {len(undated):,} photos, as on line {undated[0]}."] if undated else []
    if twice := len(dated) - len(last):
        notes.append(f"Listed more than once, and taken from the last row: {twice:,} photos.")
    return {line: table.rows[line] for line in sorted(last.values())}, notes


def _names(cells: Mapping[int, str]) -> dict[int, str]:
    """Names that differ only in case or spacing are one, spelled as it first was."""
    first: dict[str, str] = {}
    tidy = {text: tidy_name(unguarded_text(text)) for text in set(cells.values())}
    return {line: first.setdefault(tidy[text].casefold(), tidy[text]) for line, text in cells.items()}


def _choices(cells: Mapping[int, str], known: Mapping[str, Choice]) -> dict[int, Choice]:
    plain = {text: tidy_name(text.lower().replace("_", " ")) for text in set(cells.values())}
    for line, text in cells.items():
        if plain[text] not in known:
            raise ValueError(f"line {line}: {text!r:.40} is not known. Write one of: {', '.join(filter(None, known))}")
    return {line: known[plain[text]] for line, text in cells.items()}
