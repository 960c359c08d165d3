"""Taking deleted photos out of the store's files for good."""

import json

from greenfly.web.database import Database, insert

_COLUMNS = {"pictures": "photo", "finds": "photo", "audits": "photo", "photos": "id"}


def erase(database: Database, numbers: list[int]) -> None:
    """With none, it finishes what a crash or a full disk has cut short."""
    if numbers:
        with database.writing() as connection:
            for table, column in _COLUMNS.items():
                query = f"DELETE FROM {table} WHERE {column} IN (SELECT value FROM json_each(?))"
                connection.execute(query, (json.dumps(numbers),))
            insert(connection, "unswept", {"photos": len(numbers)})
    database.commit()
    if (last := database.rows("SELECT max(rowid) AS last FROM unswept")[0]["last"]) is not None:
        database.sweep()
        with database.writing(apart=True) as connection:
            connection.execute("DELETE FROM unswept WHERE rowid <= ?", (last,))
