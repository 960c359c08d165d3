"""Each place's counts as trends take them, and its events and settings."""

import json
from datetime import date
from functools import lru_cache
from typing import Any

from greenfly.monitor.records import Event, Record
from greenfly.monitor.trend import BOARD_CM
from greenfly.web.database import ConflictError, Database, NotFoundError, Row, insert

UNNAMED_PLACE = "No place"

NO_SETTINGS = {
    "rule": None,
    "threshold": None,
    "threshold_unit": None,
    "board_width": BOARD_CM[0],
    "board_height": BOARD_CM[1],
}
BY_LABEL = """CASE WHEN digest IS NULL AND count = 0 THEN '+{}' WHEN corrected THEN '+' || by_label ELSE by_label END"""
"""SQL for what `counts_by_label` takes. The plus says that a person has had a say."""
# The columns of a Record.
_RECORDS = f"""SELECT day, place, count, kind, unit, treatment, CASE WHEN checked THEN '' ELSE model END, error,
insects, picked, {BY_LABEL} FROM photos INDEXED BY photos_by_day WHERE place = ? AND day = ? AND deleted = 0
ORDER BY id"""
_RECENT = 200


class Places:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._read: dict[tuple[str, str], tuple[int, list[Record]]] = {}

    def names(self) -> list[str]:
        return [row["place"] for row in self._database.rows("SELECT DISTINCT place FROM photos WHERE deleted = 0")]

    def spelled(self, name: str) -> str:
        """As a known place spells it, if one differs only in case."""
        return _among(self.names(), name)

    def respelled(self, row: Row) -> Row:
        """With its place, unit and treatment as they are known. Phones add capitals unasked."""
        known = {"place": self.spelled(row["place"])}
        if row["unit"]:
            query = """SELECT unit FROM photos WHERE deleted = 0 AND place = ?1
            UNION SELECT unit FROM events WHERE deleted = 0 AND place = ?1"""
            known["unit"] = _among([each["unit"] for each in self._database.rows(query, known["place"])], row["unit"])
        if row.get("treatment"):
            rows = self._database.rows("SELECT DISTINCT treatment FROM photos WHERE deleted = 0")
            known["treatment"] = _among([each["treatment"] for each in rows], row["treatment"])
        return row | known

    def records(self, place: str | None = None) -> list[Record]:
        """Day by day. A day whose stamp is unchanged is not read again."""
        query = "SELECT place, day, stamp FROM stamps WHERE ?1 IS NULL OR place = ?1"
        with self._database.reading() as connection:
            cursor = connection.cursor()
            cursor.row_factory = None
            records = []
            for name, day, stamp in cursor.execute(query, (place,)).fetchall():
                if (known := self._read.get((name, day))) is None or known[0] != stamp:
                    rows = cursor.execute(_RECORDS, (name, day)).fetchall()
                    when, pairs = date.fromisoformat(day), zip(rows, counts_by_label(rows), strict=True)
                    own = [tuple.__new__(Record, (when, *row[1:-1], by_label)) for row, by_label in pairs]
                    known = self._read[name, day] = stamp, own
                records += known[1]
        return records

    def labels(self, place: str) -> list[str]:
        """Those of its latest photos."""
        query = """SELECT DISTINCT key FROM (SELECT by_label FROM photos WHERE deleted = 0 AND place = ?
        ORDER BY id DESC LIMIT ?), json_each(by_label) ORDER BY key"""
        return [row["key"] for row in self._database.rows(query, place, _RECENT)]

    def event_rows(self) -> list[Row]:
        return self._database.rows("SELECT id, day, place, action, unit FROM events WHERE deleted = 0 ORDER BY day, id")

    def events(self) -> list[Event]:
        return [
            Event(date.fromisoformat(row["day"]), row["place"], row["action"], row["unit"]) for row in self.event_rows()
        ]

    def add_event(self, row: Row) -> int:
        with self._database.writing() as connection:
            return insert(connection, "events", row)

    def mark_event(self, number: int, deleted: bool) -> None:
        with self._database.writing() as connection:
            if not connection.execute("UPDATE events SET deleted = ? WHERE id = ?", (deleted, number)).rowcount:
                raise NotFoundError(f"There is no event {number}.")

    def settings(self, place: str) -> Row:
        rows = self._database.rows(f"SELECT {', '.join(NO_SETTINGS)} FROM places WHERE name = ?", place)
        return rows[0] if rows else dict(NO_SETTINGS)

    def set_settings(self, place: str, settings: Row, earlier: Row | None) -> None:
        """Only if they are still `earlier`, where that is given."""
        with self._database.writing() as connection:
            if earlier not in (None, self.settings(place)):
                raise ConflictError("These settings were changed elsewhere, so yours were not saved. Load them again.")
            if settings["threshold"] is not None and not settings["threshold_unit"]:
                settings = settings | {"threshold_unit": self.settings(place)["threshold_unit"] or self._kind(place)}
            insert(connection, "places", {"name": place} | settings, replace=True)

    def share_threshold(self, place: str) -> None:
        """With every place that has neither a rule nor a threshold."""
        with self._database.writing() as connection:
            source = self.settings(place)
            shared = {key: source[key] for key in ("rule", "threshold", "threshold_unit")}
            for name in self.names():
                if (own := self.settings(name))["rule"] is None and own["threshold"] is None:
                    insert(connection, "places", {"name": name} | own | shared, replace=True)

    def _kind(self, place: str) -> str:
        """The one that it has counted most."""
        query = """SELECT kind FROM photos WHERE deleted = 0 AND place = ? AND kind NOT IN ('', 'board')
        GROUP BY kind ORDER BY count(*) DESC"""
        return next((row["kind"] for row in self._database.rows(query, place)), "leaf")


def _among(names: list[str], name: str) -> str:
    return next((known for known in names if known.casefold() == name.casefold()), name)


@lru_cache(10_000)
def _parsed(text: str) -> dict[str, int]:
    counts: dict[str, int] = json.loads(text.lstrip("+"))
    return counts


def counts_by_label(rows: list[tuple[Any, ...]]) -> list[dict[str, int] | None]:
    """From rows that start with a record's day and place, and end with its `BY_LABEL`.

    A person who marks a mummy on one leaf has looked for mummies on the others that they went over on that visit.
    Without those zeros, a kind's share would come only from the leaves that have it.
    """
    parsed = {text: _parsed(text) for text in {row[-1] for row in rows} if text}
    labels, gone_over = {text: tuple(counts) for text, counts in parsed.items()}, {t for t in parsed if t[0] == "+"}
    zeros: dict[tuple[Any, ...], dict[str, int]] = {row[:2]: {} for row in rows if row[-1] in gone_over}
    for visit, used in dict.fromkeys((row[:2], labels[row[-1]]) for row in rows if zeros and row[-1]):
        zeros.get(visit, {}).update(dict.fromkeys(used, 0))
    return [zeros[row[:2]] | parsed[row[-1]] if row[-1] in gone_over else parsed.get(row[-1]) for row in rows]
