"""The marks that are kept for each place, and what they have taught a model."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from greenfly.web.database import Database, insert
from greenfly.web.review import Box


class Example(NamedTuple):
    photo: int
    marks: tuple[Box, ...]


class Lessons:
    def __init__(self, database: Database) -> None:
        self._database = database

    def examples(self, place: str) -> tuple[Example, ...]:
        rows = self._database.rows("SELECT photo, marks FROM examples WHERE place = ? ORDER BY id", place)
        return tuple(Example(row["photo"], tuple(map(tuple, json.loads(row["marks"])))) for row in rows)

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
