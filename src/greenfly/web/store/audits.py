"""Random samples of photos, and the model's error on them. Their counts are fixed once the last is checked."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from datetime import date
from typing import Any

import numpy as np

from greenfly.errors import GreenflyError
from greenfly.evaluate.bootstrap import Estimate
from greenfly.evaluate.evaluation import CountErrors
from greenfly.web.database import Connection, Database, NotFoundError, Row, insert
from greenfly.web.review import model_count
from greenfly.web.store.models import unit_key

FEWEST_PHOTOS = 10
"""For any figure. One that is a share of the aphids needs as many photos that hold some."""

_BOUNDS = {"mae": (0, np.inf), "count_error": (0, np.inf), "bias": (-1, np.inf), "r2": (-np.inf, 1), "exact": (0, 1)}
_LEARNED, _OTHER_MODEL, _POOR = "learned from, or of a unit that was", "counted by another model", "too poor to count"
_REPEATED, _DELETED = "of the same unit and day as another", "deleted after the draw"


class Audits:
    def __init__(self, database: Database) -> None:
        self._database = database
        with database.writing() as connection:
            finish_audits(connection)  # Format 1 fixed none.

    def draw(self, place: str | None, size: int, models: Mapping[str, str | None], learned_from: set[str]) -> int:
        """From one place or all. `models` has the id of the one that counts at each place."""
        rng = np.random.default_rng()
        with self._database.writing() as connection:
            query = """SELECT id, digest, place, kind, unit, day, model, quality, deleted,
            id IN (SELECT photo FROM examples) AS taught FROM photos WHERE digest IS NOT NULL"""
            photos = list(map(dict, connection.execute(query)))
            learned = learned_from | {unit_key(p) for p in photos if p["taught"] or p["digest"][:12] in learned_from}
            pool, left_out = dict[tuple[str, str], int](), Counter[str]()
            for photo in (photos[index] for index in rng.permutation(len(photos))):
                if photo["deleted"] or place not in (None, photo["place"]):
                    continue
                visit = unit_key(photo), photo["day"]
                if reason := _why_not(photo, models, learned) or (visit in pool and _REPEATED):
                    left_out[reason] += 1
                else:
                    pool[visit] = photo["id"]
            if len(pool) < FEWEST_PHOTOS:
                reasons = "".join(f" Left out as {reason}: {count}." for reason, count in sorted(left_out.items()))
                raise GreenflyError(
                    f"An audit needs {FEWEST_PHOTOS} photos that are new to the model, and {place or 'the store'} has "
                    f"{len(pool)}.{reasons} Count some more."
                )
            facts = {"place": place, "drawn": str(date.today()), "pool": len(pool), "left_out": json.dumps(left_out)}
            number = insert(connection, "draws", facts)
            chosen = rng.choice(list(pool.values()), min(size, len(pool)), replace=False).tolist()
            query = "INSERT INTO audits SELECT ?, photo, record FROM finds WHERE photo = ?"
            connection.executemany(query, [(number, photo) for photo in chosen])
            query = """UPDATE draws SET size = ?2, model = (SELECT group_concat(DISTINCT model) FROM photos
            JOIN audits ON photo = id WHERE number = ?1) WHERE number = ?1"""
            connection.execute(query, (number, len(chosen)))
            finish_audits(connection)
            return number

    def numbers(self, place: str | None) -> list[int]:
        """Newest first."""
        rows = self._database.rows("SELECT number FROM draws WHERE place IS ? ORDER BY number DESC", place)
        return [row["number"] for row in rows]

    def report(self, number: int) -> dict[str, Any]:
        """It has errors only once it is finished, since people check the easy photos first."""
        draw = self._draw(number)
        query = "SELECT id, checked, count FROM audits JOIN photos ON id = photo WHERE number = ? AND NOT deleted"
        now, counts = {row["id"]: row for row in self._database.rows(query, number)}, json.loads(draw.pop("counts"))
        photos = len(counts) if draw["finished"] else len(now)
        left_out = Counter(json.loads(draw["left_out"])) + Counter({_DELETED: draw["size"] - photos})
        return draw | {
            "photos": photos,
            "checked": len(counts) or sum(row["checked"] for row in now.values()),
            "left_out": dict(sorted(left_out.items())),
            "counted": sum(row["counted"] for row in counts),
            "true": sum(row["true"] for row in counts),
            "changed_since": sum(now.get(row["id"], {}).get("count") != row["true"] for row in counts),
            "errors": _errors(counts) if len(counts) >= FEWEST_PHOTOS else None,
        }

    def counts(self, number: int) -> list[Row]:
        """Of a finished audit, with each photo's tags as they are now. One that was erased has none."""
        if not (draw := self._draw(number))["finished"]:
            raise GreenflyError(f"Audit {number} is not finished. Check all of its photos.")
        query = "SELECT id, name, day, place, kind, unit FROM audits JOIN photos ON id = photo WHERE number = ?"
        tags = {row["id"]: row for row in self._database.rows(query, number)}
        return [row | tags.get(row["id"], {}) for row in json.loads(draw["counts"])]

    def _draw(self, number: int) -> Row:
        if not (rows := self._database.rows("SELECT * FROM draws WHERE number = ?", number)):
            raise NotFoundError(f"There is no audit {number}.")
        return rows[0]


def finish_audits(connection: Connection) -> None:
    """Fix the counts of those that have no photo left to check."""
    complete = """SELECT number FROM draws WHERE finished IS NULL AND NOT EXISTS (SELECT 1 FROM audits
    JOIN photos ON id = photo WHERE number = draws.number AND NOT checked AND NOT deleted)"""
    sample = """SELECT id, audits.record, review, count FROM audits JOIN photos ON id = audits.photo
    JOIN finds ON finds.photo = id WHERE number = ? AND NOT deleted ORDER BY id"""
    for (number,) in connection.execute(complete).fetchall():
        counts = json.dumps(list(map(_counts, connection.execute(sample, (number,)))))
        query = "UPDATE draws SET finished = ?, counts = ? WHERE number = ?"
        connection.execute(query, (str(date.today()), counts, number))


def _counts(photo: Row) -> Row:
    record, region = json.loads(photo["record"]), json.loads(photo["review"])["region"]
    figures = {"counted": model_count(record, region), "true": photo["count"], "in_region": region is not None}
    return {"id": photo["id"], "model": record["model"]} | figures


def _why_not(photo: Row, models: Mapping[str, str | None], learned: set[str]) -> str | None:
    if unit_key(photo) in learned:
        return _LEARNED
    if photo["model"] != models.get(photo["place"]):
        return _OTHER_MODEL
    return None if photo["quality"] == "ok" else _POOR


def _errors(counts: list[Row]) -> dict[str, Any]:
    counted, true = (np.array([row[name] for row in counts]) for name in ("counted", "true"))
    errors = {}
    for name, estimate in vars(CountErrors.of(counted, true)).items():
        if name not in ("mae", "exact") and np.count_nonzero(true) < FEWEST_PHOTOS:
            estimate = Estimate(None, None)
        elif estimate.interval and np.isclose(*estimate.interval):  # Photos that all agree do not make it certain.
            estimate = Estimate(estimate.value, None)
        errors[name] = asdict(estimate.widened(len(counts), *_BOUNDS[name]))
    return errors
