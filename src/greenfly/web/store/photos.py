"""Photos in the store, with their tags, finds and reviews."""

import json
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from greenfly.web.review import Record, Review, figures
from greenfly.web.store.database import ConflictError, Connection, Database, NotFoundError, insert

Row = dict[str, Any]
View = Literal["newest", "uncertain", "audit", "deleted"]

_VIEWS = {
    "newest": ("deleted = 0", "id DESC"),
    "uncertain": ("deleted = 0 AND checked = 0", "doubt DESC, id"),
    "audit": ("id IN (SELECT photo FROM audits WHERE number = (SELECT max(number) FROM audits))", "checked, id"),
    "deleted": ("deleted = 1", "id DESC"),
}
_FLAGS = ("picked", "corrected", "checked", "teaches", "deleted")


class Counted(NamedTuple):
    record: Record
    doubt: float


class Stored(NamedTuple):
    row: Row
    record: Record | None
    review: Review | None
    """None, like the record, for a count without a photo."""


class Photos:
    def __init__(self, database: Database) -> None:
        self._database = database

    def with_digest(self, digest: str) -> int | None:
        rows = self._database.rows("SELECT id FROM photos WHERE digest = ?", digest)
        return rows[0]["id"] if rows else None

    def add(self, row: Row, counted: Counted, original: bytes, thumbnail: bytes) -> tuple[int, bool]:
        """The photo's id, and whether it is new."""
        record = counted.record
        position = record["position"] or {}
        row = row | {name: record[name] for name in ("taken", "width", "height")} | position | {"doubt": counted.doubt}
        with self._database.writing() as connection:
            if earlier := connection.execute("SELECT id FROM photos WHERE digest = ?", (row["digest"],)).fetchone():
                return earlier["id"], False
            number = insert(connection, "photos", row | figures(record, Review.unchanged(record)))
            insert(connection, "pictures", {"photo": number, "thumbnail": thumbnail, "original": original})
            insert(connection, "finds", {"photo": number, "record": json.dumps(record)})
            return number, True

    def add_count(self, row: Row) -> int:
        with self._database.writing() as connection:
            return insert(connection, "photos", row | {"name": "", "checked": True})

    def get(self, number: int) -> Stored:
        with self._database.reading() as connection:
            return _stored(connection, number)

    def picture(self, number: int, column: Literal["original", "thumbnail"]) -> bytes:
        if not (rows := self._database.rows(f"SELECT {column} FROM pictures WHERE photo = ?", number)):
            raise NotFoundError(f"There is no picture {number}.")
        return bytes(rows[0][column])

    def listed(self, view: View, place: str | None, offset: int, limit: int) -> tuple[list[Row], int]:
        """One page, and the number of all."""
        condition, order = _VIEWS[view]
        condition, values = (condition, ()) if place is None else (f"{condition} AND place = ?", (place,))
        query = f"SELECT * FROM photos WHERE {condition} ORDER BY {order} LIMIT ? OFFSET ?"
        (total,) = self._database.rows(f"SELECT count(*) AS n FROM photos WHERE {condition}", *values)
        return list(map(_with_flags, self._database.rows(query, *values, limit, offset))), total["n"]

    def numbers(self, condition: str, *values: object) -> list[int]:
        """Of the photos, not deleted, that meet our own SQL `condition`."""
        query = f"SELECT id FROM photos WHERE deleted = 0 AND digest IS NOT NULL AND {condition} ORDER BY id"
        return [row["id"] for row in self._database.rows(query, *values)]

    def change(self, number: int, revision: int | None, columns: Row, review: Review | None = None) -> None:
        """Only if the photo is still at `revision`. None is for changes that lose nothing."""
        with self._database.writing() as connection:
            row, record, earlier = _stored(connection, number)
            if revision not in (None, row["revision"]):
                raise ConflictError("This photo was changed elsewhere, so this change was not saved. Load it again.")
            if review is not None:
                if record is None or earlier is None:
                    raise NotFoundError("This count has no photo to review.")
                review = review.after(earlier)
                connection.execute("UPDATE finds SET review = ? WHERE photo = ?", (json.dumps(vars(review)), number))
                columns = columns | figures(record, review)
            _update(connection, number, columns)

    def recount(self, number: int, counted: Counted) -> None:
        with self._database.writing() as connection:
            review = (_stored(connection, number).review or Review([])).recounted(counted.record)
            texts = json.dumps(counted.record), json.dumps(vars(review))
            connection.execute("UPDATE finds SET record = ?, review = ? WHERE photo = ?", (*texts, number))
            _update(connection, number, figures(counted.record, review) | {"doubt": counted.doubt})


def _stored(connection: Connection, number: int) -> Stored:
    query = "SELECT photos.*, record, review FROM photos LEFT JOIN finds ON photo = id WHERE id = ?"
    if (found := connection.execute(query, (number,)).fetchone()) is None:
        raise NotFoundError(f"There is no photo {number}.")
    row = _with_flags(dict(found))
    record, review = (json.loads(row.pop(name) or "null") for name in ("record", "review"))
    return Stored(row, record, Review.from_json(review) if review else record and Review.unchanged(record))


def _with_flags(row: Row) -> Row:
    return row | {name: bool(row[name]) for name in _FLAGS}


def _update(connection: Connection, number: int, columns: Mapping[str, object]) -> None:
    settings = "".join(f"{name} = ?, " for name in columns)
    connection.execute(f"UPDATE photos SET {settings}revision = revision + 1 WHERE id = ?", (*columns.values(), number))
