"""Random samples of photos, and the model's error on them."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from greenfly.errors import GreenflyError
from greenfly.evaluate.evaluation import CountErrors
from greenfly.web.database import Database
from greenfly.web.review import model_count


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
