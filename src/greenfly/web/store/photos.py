"""Photos and counts by eye, with their tags, detections and reviews."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

from greenfly.core.result import RETAKE
from greenfly.monitor.front_page import LastVisit
from greenfly.web.database import ConflictError, Connection, Database, NotFoundError, Row, insert
from greenfly.web.review import Box, CountRecord, Review, figures
from greenfly.web.store.audits import finish_audits

_LAST_AUDIT = "SELECT max(number) FROM draws WHERE place IS ?"
_LISTINGS = {
    "newest": ("deleted = 0", "id DESC"),
    "uncertain": ("deleted = 0 AND checked = 0", "doubt DESC, id"),
    "audit": (
        f"deleted = 0 AND id IN (SELECT photo FROM audits WHERE number = ({_LAST_AUDIT}))",
        "checked, id",
    ),
    "deleted": ("deleted = 1", "id DESC"),
}
_FLAGS = ("picked", "corrected", "checked", "teaches", "deleted")

Listing = Literal["newest", "uncertain", "audit", "deleted"]


class Counted(NamedTuple):
    record: CountRecord
    doubt: float


class Stored(NamedTuple):
    row: Row
    record: CountRecord | None
    """None for a count without a photo, whose review is empty."""
    review: Review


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
            if earlier := self.with_digest(row["digest"]):
                return earlier, False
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

    def listed(self, view: Listing, place: str | None, offset: int, limit: int) -> tuple[list[Row], int]:
        """One page, and the number of all."""
        condition, order = _LISTINGS[view]
        values = () if place is None and view != "audit" else (place,)
        if values and view != "audit":  # An audit keeps a photo that has since been moved.
            condition += " AND place = ?"
        query = f"SELECT * FROM photos WHERE {condition} ORDER BY {order} LIMIT ? OFFSET ?"
        (total,) = self._database.rows(f"SELECT count(*) AS n FROM photos WHERE {condition}", *values)
        return list(map(_decoded, self._database.rows(query, *values, limit, offset))), total["n"]

    def numbers(self, condition: str, *values: object) -> list[int]:
        """Of the photos, not deleted, that meet our own SQL `condition`."""
        query = f"SELECT id FROM photos WHERE deleted = 0 AND digest IS NOT NULL AND {condition} ORDER BY id"
        return [row["id"] for row in self._database.rows(query, *values)]

    def worst(self, visit: LastVisit) -> Row | None:
        """The one with the most aphids."""
        query = """SELECT id, digest, name, count, revision FROM photos INDEXED BY photos_by_visit
        WHERE digest IS NOT NULL AND deleted = 0 AND place = ? AND day IN (SELECT value FROM json_each(?))
        AND kind = ? AND ? IN ('', treatment) AND count IS NOT NULL ORDER BY count DESC LIMIT 1"""
        days = json.dumps(list(map(str, visit.days)))
        return next(iter(self._database.rows(query, visit.place, days, visit.kind, visit.arm)), None)

    def change(self, number: int, revision: int | None, columns: Row) -> None:
        """Only if the photo is still at `revision`. None is for changes that lose nothing."""
        with self._database.writing() as connection:
            _stored(connection, number, revision)
            _update(connection, number, columns)

    def change_many(self, changes: Mapping[int, Row]) -> None:
        """All or none. Only these columns change, so nothing that was done elsewhere is lost."""
        with self._database.writing() as connection:
            for number, columns in changes.items():
                _update(connection, number, columns)

    def rows(self, numbers: list[int]) -> dict[int, Row]:
        """Of those that exist."""
        query = "SELECT * FROM photos WHERE id IN (SELECT value FROM json_each(?))"
        return {row["id"]: _decoded(row) for row in self._database.rows(query, json.dumps(numbers))}

    def review(self, number: int, revision: int, review: Review, proposed: list[Box] | None) -> None:
        """`proposed` is None if no model has had a say since the last review."""

        def replaced(earlier: Review) -> Review:
            if proposed is None:
                return replace(review, taught=earlier.taught).after(earlier.proposed)
            return review.after(proposed)

        self.revise(number, replaced, revision)

    def revise(self, number: int, change: Callable[[Review], Review], revision: int | None = None) -> None:
        with self._database.writing() as connection:
            _, record, earlier = _stored(connection, number, revision)
            if record is None:
                raise NotFoundError("This count has no photo to review.")
            review = change(earlier)
            connection.execute("UPDATE finds SET review = ? WHERE photo = ?", (json.dumps(vars(review)), number))
            _update(connection, number, figures(record, review))

    def recount(self, number: int, counted: Counted, found_more: CountRecord | None) -> None:
        """`found_more` is by the same model, taught the photo's marks."""
        with self._database.writing() as connection:
            review = _stored(connection, number).review.recounted(found_more or counted.record)
            review = replace(review, taught=found_more is not None)
            texts = json.dumps(counted.record), json.dumps(vars(review))
            connection.execute("UPDATE finds SET record = ?, review = ? WHERE photo = ?", (*texts, number))
            _update(connection, number, figures(counted.record, review) | {"doubt": counted.doubt})


def _stored(connection: Connection, number: int, revision: int | None = None) -> Stored:
    query = "SELECT photos.*, record, review FROM photos LEFT JOIN finds ON photo = id WHERE id = ?"
    if (found := connection.execute(query, (number,)).fetchone()) is None:
        raise NotFoundError(f"There is no photo {number}.")
    if revision not in (None, found["revision"]):
        raise ConflictError("This photo was changed elsewhere, so this change was not saved. Load it again.")
    row = _decoded(dict(found))
    record, review = json.loads(row.pop("record") or "null"), row.pop("review")
    return Stored(row, record, Review([]) if record is None else Review.stored(review, record))


def _decoded(row: Row) -> Row:
    parts = {"by_label": json.loads(row["by_label"] or "null"), "retake": RETAKE.get(row["quality"])}
    return row | {name: bool(row[name]) for name in _FLAGS} | parts


def _update(connection: Connection, number: int, columns: Mapping[str, object]) -> None:
    settings = "".join(f"{name} = ?, " for name in columns)
    connection.execute(f"UPDATE photos SET {settings}revision = revision + 1 WHERE id = ?", (*columns.values(), number))
    finish_audits(connection)
