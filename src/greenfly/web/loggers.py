"""The logger files of each place in the app's store, and the climate that they come to."""

import json
from datetime import date, datetime
from typing import Any

from greenfly.monitor.climate import ClimateDay, Readings, climate_days
from greenfly.monitor.logger_file import Log
from greenfly.web.database import Connection, Database, NotFoundError, insert


class Loggers:
    def __init__(self, database: Database) -> None:
        self._database = database

    def listed(self, place: str) -> list[dict[str, Any]]:
        query = "SELECT id, name, first, last, notes FROM loggers WHERE place = ? AND NOT deleted ORDER BY id"
        return [row | {"notes": json.loads(row["notes"])} for row in self._database.rows(query, place)]

    def add(self, place: str, name: str, log: Log) -> None:
        rows = [(what, at.isoformat(), value) for what, own in log.readings.items() for at, value in own.items()]
        span = {"first": min(row[1] for row in rows), "last": max(row[1] for row in rows)}
        file = {"place": place, "name": name, "notes": json.dumps(log.notes)} | span
        with self._database.writing() as connection:
            number = insert(connection, "loggers", file)
            connection.executemany("INSERT INTO logged VALUES (?, ?, ?, ?)", ((number, *row) for row in rows))
            _sum_up(connection, place)

    def mark(self, number: int, deleted: bool) -> None:
        with self._database.writing() as connection:
            if (row := connection.execute("SELECT place FROM loggers WHERE id = ?", (number,)).fetchone()) is None:
                raise NotFoundError(f"There is no logger file {number}.")
            connection.execute("UPDATE loggers SET deleted = ? WHERE id = ?", (deleted, number))
            _sum_up(connection, row["place"])

    def climate(self, place: str) -> list[ClimateDay]:
        rows = self._database.rows("SELECT days FROM climates WHERE place = ?", place)
        return [ClimateDay(date.fromisoformat(day), *rest) for row in rows for day, *rest in json.loads(row["days"])]


def move_loggers(connection: Connection, place: str, to: str) -> None:
    connection.execute("DELETE FROM climates WHERE place = ?", (place,))
    if connection.execute("UPDATE loggers SET place = ? WHERE place = ?", (to, place)).rowcount:
        _sum_up(connection, to)


def _sum_up(connection: Connection, place: str) -> None:
    """A moment that two files hold takes its value from the later one."""
    query = """SELECT quantity, moment, value FROM loggers JOIN logged ON logger = id
    WHERE place = ? AND NOT deleted ORDER BY id"""
    every: Readings = {}
    for quantity, moment, value in connection.execute(query, (place,)):
        every.setdefault(quantity, {})[datetime.fromisoformat(moment)] = value
    insert(connection, "climates", {"place": place, "days": json.dumps(climate_days(every), default=str)}, True)
