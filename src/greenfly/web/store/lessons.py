"""The marks that are kept for each place, and what they have taught a model."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from greenfly.web.database import Connection, Database, insert
from greenfly.web.review import Box


class Example(NamedTuple):
    photo: int
    marks: tuple[Box, ...]


class Lessons:
    def __init__(self, database: Database) -> None:
        self._database = database

    def examples(self, place: str, joined: str | None = None) -> tuple[Example, ...]:
        """With those of `joined`, as `move_lessons` would leave them."""
        query = "SELECT photo, marks, max(id) AS id FROM examples WHERE place IN (?, ?) GROUP BY photo ORDER BY id"
        rows = self._database.rows(query, place, joined)
        return tuple(Example(row["photo"], tuple(map(tuple, json.loads(row["marks"])))) for row in rows)

    def places_with(self, photo: int) -> list[str]:
        return [row["place"] for row in self._database.rows("SELECT place FROM examples WHERE photo = ?", photo)]

    def replace(self, place: str, examples: tuple[Example, ...], taught: Mapping[str, tuple[str, bytes]]) -> None:
        """`taught` has, by key, the id of the taught model and its lessons."""
        with self._database.writing(apart=True) as connection:
            for table in ("examples", "lessons"):
                connection.execute(f"DELETE FROM {table} WHERE place = ?", (place,))
            for photo, marks in examples:
                insert(connection, "examples", {"place": place, "photo": photo, "marks": json.dumps(marks)})
            for key, (model, file) in taught.items():
                insert(connection, "lessons", {"place": place, "key": key, "model": model, "file": file})

    def model(self, key: str) -> str | None:
        return next((row["model"] for row in self._database.rows("SELECT model FROM lessons WHERE key = ?", key)), None)

    def file(self, key: str) -> bytes | None:
        return next((row["file"] for row in self._database.rows("SELECT file FROM lessons WHERE key = ?", key)), None)


def move_lessons(connection: Connection, place: str, to: str) -> None:
    """Of a photo that is kept for both, the later marks stay."""
    query = """DELETE FROM examples WHERE place IN (?1, ?2)
    AND id NOT IN (SELECT max(id) FROM examples WHERE place IN (?1, ?2) GROUP BY photo)"""
    connection.execute(query, (place, to))
    for table in ("examples", "lessons"):
        connection.execute(f"UPDATE OR REPLACE {table} SET place = ? WHERE place = ?", (to, place))
