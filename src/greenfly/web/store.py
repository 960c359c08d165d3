"""What the app stores, table by table: photos, places, lessons, models and audits. migrations/ has the columns."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from datetime import date, datetime
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np

from greenfly.core.model import Model, read_model, unpack_model
from greenfly.errors import GreenflyError
from greenfly.evaluate.evaluation import CountErrors
from greenfly.monitor.front_page import LastVisit
from greenfly.monitor.records import Event, Record
from greenfly.monitor.trend import BOARD_CM
from greenfly.web.database import ConflictError, Connection, Database, NotFoundError, insert
from greenfly.web.review import Box, CountRecord, Review, figures, model_count

UNNAMED_PLACE = "No place"

_LISTINGS = {
    "newest": ("deleted = 0", "id DESC"),
    "uncertain": ("deleted = 0 AND checked = 0", "doubt DESC, id"),
    "audit": ("id IN (SELECT photo FROM audits WHERE number = (SELECT max(number) FROM audits))", "checked, id"),
    "deleted": ("deleted = 1", "id DESC"),
}
_FLAGS = ("picked", "corrected", "checked", "teaches", "deleted")
_NO_SETTINGS = {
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
insects, picked, {BY_LABEL} FROM photos"""
_RECENT = 200

Row = dict[str, Any]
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
    """Photos, with their tags, detections and reviews."""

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
        condition, values = (condition, ()) if place is None else (f"{condition} AND place = ?", (place,))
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

    def review(self, number: int, revision: int, review: Review, proposed: list[Box] | None) -> None:
        """`proposed` is None if no model has had a say since the last review."""
        with self._database.writing() as connection:
            _, record, earlier = _stored(connection, number, revision)
            if record is None:
                raise NotFoundError("This count has no photo to review.")
            if proposed is None:
                review, proposed = replace(review, taught=earlier.taught), earlier.proposed
            review = review.after(proposed)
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
    return row | {name: bool(row[name]) for name in _FLAGS} | {"by_label": json.loads(row["by_label"] or "null")}


def _update(connection: Connection, number: int, columns: Mapping[str, object]) -> None:
    settings = "".join(f"{name} = ?, " for name in columns)
    connection.execute(f"UPDATE photos SET {settings}revision = revision + 1 WHERE id = ?", (*columns.values(), number))


class Places:
    """Each place's counts as trends take them, and its events and settings."""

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
                rows = cursor.execute(f"{_RECORDS} NOT INDEXED WHERE deleted = 0").fetchall()
            else:
                rows = cursor.execute(f"{_RECORDS} WHERE deleted = 0 AND place = ?", (place,)).fetchall()
        by_label = counts_by_label(rows)
        return [tuple.__new__(Record, (day_of(r[0]), *r[1:-1], own)) for r, own in zip(rows, by_label, strict=True)]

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
        rows = self._database.rows(f"SELECT {', '.join(_NO_SETTINGS)} FROM places WHERE name = ?", place)
        return rows[0] if rows else dict(_NO_SETTINGS)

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


def counts_by_label(rows: list[tuple[Any, ...]]) -> list[dict[str, int] | None]:
    """From rows that start with a record's day and place, and end with its `BY_LABEL`.

    A person who marks a mummy on one leaf has looked for mummies on the others that they went over on that visit.
    Without those zeros, a kind's share would come only from the leaves that have it.
    """
    parsed = {text: json.loads(text.lstrip("+")) for text in {row[-1] for row in rows} if text}
    labels, gone_over = {text: tuple(counts) for text, counts in parsed.items()}, {t for t in parsed if t[0] == "+"}
    zeros: dict[tuple[Any, ...], dict[str, int]] = {row[:2]: {} for row in rows if row[-1] in gone_over}
    for visit, used in dict.fromkeys((row[:2], labels[row[-1]]) for row in rows if zeros and row[-1]):
        zeros.get(visit, {}).update(dict.fromkeys(used, 0))
    return [zeros[row[:2]] | parsed[row[-1]] if row[-1] in gone_over else parsed.get(row[-1]) for row in rows]


class Example(NamedTuple):
    photo: int
    marks: tuple[Box, ...]


class Lessons:
    """The marks that are kept for each place, and what they have taught a model."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def examples(self, place: str) -> tuple[Example, ...]:
        rows = self._database.rows("SELECT photo, marks FROM examples WHERE place = ? ORDER BY id", place)
        return tuple(Example(row["photo"], tuple(map(tuple, json.loads(row["marks"])))) for row in rows)

    def replace(self, place: str, examples: tuple[Example, ...], taught: Mapping[str, tuple[str, bytes]]) -> None:
        """`taught` has, by key, the id of the taught model and its lessons."""
        with self._database.writing() as connection:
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


class Models:
    """The models that the app has trained, and which one counts."""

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
        with self._database.writing() as connection:
            connection.execute("UPDATE models SET active = (id = ?)", (model,))

    def file(self, model: str) -> bytes:
        if not (rows := self._database.rows("SELECT file FROM models WHERE id = ?", model)):
            raise NotFoundError("There is no such model.")
        return bytes(rows[0]["file"])

    def learned_from(self, model: Model) -> set[str]:
        """What it or its forebears learned from, whole or in part: the starts of photos' digests, and named units."""
        rows = self._database.rows("SELECT learned_from FROM models WHERE id = ?", model.id)
        return set(model.learned_from).union(*(json.loads(row["learned_from"]) for row in rows))

    def add(self, model: str, file: bytes, learned_from: set[str], comparison: dict[str, Any]) -> None:
        row = {"id": model, "made": datetime.now().isoformat(timespec="seconds"), "file": file}
        texts = {"learned_from": json.dumps(sorted(learned_from)), "comparison": json.dumps(comparison)}
        with self._database.writing() as connection:
            insert(connection, "models", row | texts)


def draw_audit(database: Database, model: str, size: int, learned_from: set[str]) -> None:
    """A random sample of the usable photos that this model counted and was not trained on, for an unbiased error."""
    with database.writing() as connection:
        query = "SELECT id, digest FROM photos WHERE deleted = 0 AND quality = 'ok' AND model = ?"
        pool = [row["id"] for row in connection.execute(query, (model,)) if row["digest"][:12] not in learned_from]
        if not pool:
            raise GreenflyError(
                "No photo can be audited: the model in use has counted none that it did not learn from."
            )
        (number,) = connection.execute("SELECT coalesce(max(number), 0) + 1 FROM audits").fetchone()
        chosen = np.random.default_rng().choice(pool, min(size, len(pool)), replace=False).tolist()
        query = "INSERT INTO audits SELECT ?, photo, record FROM finds WHERE photo = ?"
        connection.executemany(query, [(number, photo) for photo in chosen])


def audit_report(database: Database) -> dict[str, Any] | None:
    """On the last sample. It has errors only once every photo is checked, since people check easy ones first."""
    rows = database.rows(
        """SELECT audits.record, review, checked, count FROM audits JOIN photos ON id = audits.photo
        JOIN finds ON finds.photo = id WHERE number = (SELECT max(number) FROM audits)"""
    )
    if not rows:
        return None
    records, checked, errors = [json.loads(row["record"]) for row in rows], sum(row["checked"] for row in rows), None
    if checked == len(rows):
        regions = (json.loads(row["review"])["region"] for row in rows)
        counted = list(map(model_count, records, regions))
        errors = asdict(CountErrors.of(np.array(counted), np.array([row["count"] for row in rows])))
    return {"model": records[0]["model"], "photos": len(rows), "checked": checked, "errors": errors}
