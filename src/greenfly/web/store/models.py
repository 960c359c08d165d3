"""The models that the app has trained, and which one counts."""

import json
from datetime import datetime
from typing import Any

from greenfly.core.model import Model, read_model, unpack_model
from greenfly.web.database import Database, NotFoundError, Row, insert


def unit_key(photo: Row) -> str:
    """What `Models.learned_from` knows a photo by. A named leaf or board may be photographed again."""
    return repr((photo["place"], photo["kind"], photo["unit"])) if photo["unit"] else str(photo["digest"])


class Models:
    def __init__(self, database: Database) -> None:
        self._database = database

    def listed(self) -> list[dict[str, Any]]:
        rows = self._database.rows("SELECT id, made, comparison FROM models ORDER BY made DESC")
        return [row | {"comparison": json.loads(row["comparison"])} for row in rows]

    def active(self) -> Model:
        rows = self._database.rows("SELECT id FROM models WHERE active")
        return unpack_model(self.file(rows[0]["id"]), self._database.path) if rows else read_model()

    def activate(self, model: str) -> None:
        if model != read_model().id:
            self.file(model)
        with self._database.writing(apart=True) as connection:
            connection.execute("UPDATE models SET active = (id = ?)", (model,))

    def file(self, model: str) -> bytes:
        if not (rows := self._database.rows("SELECT file FROM models WHERE id = ?", model)):
            raise NotFoundError("There is no such model.")
        return bytes(rows[0]["file"])

    def learned_from(self, model: Model) -> set[str]:
        """What it or its forebears learned from, whole or in part: the starts of photos' digests, and named units."""
        rows = self._database.rows("SELECT learned_from FROM models WHERE id = ?", model.id)
        known = set(model.learned_from).union(*(json.loads(row["learned_from"]) for row in rows))
        # By today's tags too, since a place or a unit may have been renamed.
        query = "SELECT digest, place, kind, unit FROM photos WHERE digest NOT NULL AND unit != ''"
        return known | {unit_key(photo) for photo in self._database.rows(query) if photo["digest"][:12] in known}

    def add(self, model: str, file: bytes, learned_from: set[str], comparison: dict[str, Any]) -> None:
        row = {"id": model, "made": datetime.now().isoformat(timespec="seconds"), "file": file}
        texts = {"learned_from": json.dumps(sorted(learned_from)), "comparison": json.dumps(comparison)}
        with self._database.writing() as connection:
            insert(connection, "models", row | texts)
