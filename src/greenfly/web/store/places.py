"""What the store knows of each place: its counts as trends take them, its events, settings and climate."""

import json
from datetime import date, datetime
from functools import cache
from typing import Any

from greenfly.monitor.boards import BOARD_CM
from greenfly.monitor.climate import ClimateDay, Readings, climate_days
from greenfly.monitor.records import Event, Record
from greenfly.web.store.database import ConflictError, Database, NotFoundError, insert

Row = dict[str, Any]

_NO_SETTINGS = {"rule": None, "threshold": None, "board_width": BOARD_CM[0], "board_height": BOARD_CM[1]}
# The columns of a Record.
_RECORDS = """SELECT day, place, count, kind, unit, treatment, CASE WHEN checked THEN '' ELSE model END, error, insects,
picked FROM photos"""


class Places:
    def __init__(self, database: Database) -> None:
        self._database = database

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
        day_of = cache(date.fromisoformat)
        with self._database.reading() as connection:
            cursor = connection.cursor()
            cursor.row_factory = None
            if place is None:  # By the index, it would jump about the table once for each place.
                rows = cursor.execute(f"{_RECORDS} NOT INDEXED WHERE deleted = 0")
            else:
                rows = cursor.execute(f"{_RECORDS} WHERE deleted = 0 AND place = ?", (place,))
            return [tuple.__new__(Record, (day_of(row[0]), *row[1:])) for row in rows]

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
        rows = self._database.rows(f"SELECT {', '.join(_NO_SETTINGS)} FROM places WHERE name = ?", place)
        return rows[0] if rows else dict(_NO_SETTINGS)

    def set_settings(self, place: str, settings: Row, earlier: Row | None) -> None:
        """Only if they are still `earlier`, where that is given."""
        with self._database.writing() as connection:
            if earlier not in (None, self.settings(place)):
                raise ConflictError("These settings were changed elsewhere, so yours were not saved. Load them again.")
            insert(connection, "places", {"name": place} | settings, replace=True)

    def add_readings(self, place: str, readings: Readings) -> None:
        """They join those that the place has. A moment that is logged again takes its new value."""
        rows = (
            (place, name, moment.isoformat(), value) for name, own in readings.items() for moment, value in own.items()
        )
        with self._database.writing() as connection:
            connection.executemany("INSERT OR REPLACE INTO readings VALUES (?, ?, ?, ?)", rows)
            every: Readings = {}
            for _, name, moment, value in connection.execute("SELECT * FROM readings WHERE place = ?", (place,)):
                every.setdefault(name, {})[datetime.fromisoformat(moment)] = value
            insert(connection, "climates", {"place": place, "days": json.dumps(climate_days(every), default=str)}, True)

    def climate(self, place: str) -> list[ClimateDay]:
        rows = self._database.rows("SELECT days FROM climates WHERE place = ?", place)
        return [ClimateDay(date.fromisoformat(day), *rest) for row in rows for day, *rest in json.loads(row["days"])]


def _among(names: list[str], name: str) -> str:
    return next((known for known in names if known.casefold() == name.casefold()), name)
