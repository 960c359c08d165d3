"""The store's formats. N.sql brings a store from format N - 1 to format N, and a new store runs them all."""

import json
import sqlite3
from pathlib import Path

from greenfly.web.review import Review, figures

APPLICATION = 0x67666C79  # "gfly"
_SCRIPTS = sorted(Path(__file__).parent.glob("*.sql"), key=lambda path: int(path.stem))
FORMAT = len(_SCRIPTS)


def migrate(connection: sqlite3.Connection, version: int) -> None:
    """All the way or not at all. A script need not fill a new column that `figures` gives."""
    scripts = "\n".join(path.read_text("utf-8") for path in _SCRIPTS[version:])
    stamp = f"PRAGMA user_version = {FORMAT}; PRAGMA application_id = {APPLICATION};"
    with connection:
        connection.executescript(f"BEGIN IMMEDIATE; {scripts}\n{stamp}")
        for number, record, review in connection.execute("SELECT photo, record, review FROM finds"):
            found = json.loads(record)
            row = figures(found, Review.stored(review, found))
            settings = ", ".join(f"{name} = ?" for name in row)
            connection.execute(f"UPDATE photos SET {settings} WHERE id = ?", (*row.values(), number))
