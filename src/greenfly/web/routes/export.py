"""Downloads: the counts as a sheet, and the checked photos as a labelled set."""

import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from fastapi import APIRouter
from fastapi.responses import Response, StreamingResponse

from greenfly.core.boxes import Boxes
from greenfly.data import LabelFormat
from greenfly.data.write import write_dataset
from greenfly.errors import GreenflyError
from greenfly.io.tables import Cell, csv_bytes
from greenfly.monitor.count_columns import LABEL_PREFIX
from greenfly.monitor.records import RANGE_DEVIATIONS
from greenfly.web.learning import checked_samples
from greenfly.web.measures import counted_boxes, lengths_mm, measures
from greenfly.web.routes.inputs import App
from greenfly.web.service import Service
from greenfly.web.store.places import BY_LABEL, counts_by_label
from greenfly.web.trials import holds

# Three decimals could be read as thousands.
_COUNTS = f"""SELECT day AS date, place, kind, unit, treatment, picked, name AS photo, taken, lat, lon, model, quality,
count, coalesce(count_low, by_eye) AS count_low, coalesce(count_high, by_eye) AS count_high, level, clusters,
model_count AS aphid, model_count + round(error * {RANGE_DEVIATIONS}, 2) AS aphid_high,
CASE WHEN corrected OR checked THEN count END AS corrected, checked, insects, {BY_LABEL} AS by_label,
id, px_per_mm FROM (SELECT *, CASE WHEN checked THEN count END AS by_eye FROM photos)
WHERE deleted = 0 ORDER BY day, id"""
_COLUMNS = (
    *("date", "place", "kind", "unit", "treatment", "picked", "photo", "taken", "lat", "lon", "model", "quality"),
    *("aphid", "aphid_high", "corrected", "checked", "insects", "event", "trial"),
    *("count", "count_low", "count_high", "level", "clusters"),
)
_MEASURES = ("px_per_mm", "area_cm2", "aphid_per_cm2", "mean_length_mm")
_OF_PHOTO = ("place", "kind", "unit", "treatment")
_DOWNLOAD = {"Content-Disposition": "attachment"}


router = APIRouter(prefix="/export")


@router.get("/counts.csv")
def export_counts(app: App) -> Response:
    """Every count and event, as a sheet that `greenfly trend` and `greenfly map` read."""
    events = [row | {"date": row["day"], "event": row["action"]} for row in app.places.event_rows()]
    counts = app.database.rows(_COUNTS)
    for trial in app.trials.listed():
        for row in counts:
            if holds(trial, row["place"], row["date"]):
                row.update(trial=trial["name"], treatment=trial["plots"][row["place"]] or row["treatment"])
    by_label = counts_by_label([(row["date"], row["place"], row["by_label"]) for row in counts])
    for row, own in zip(counts, by_label, strict=True):
        row.update((LABEL_PREFIX + label, count) for label, count in (own or {}).items())
    columns = [*_COLUMNS, *(LABEL_PREFIX + label for label in sorted(set().union(*filter(None, by_label))))]
    scaled = [row for row in counts if row["px_per_mm"]]
    for row in scaled:
        photo, _, review = app.photos.get(row["id"])
        row.update(measures(photo, review))
    columns += _MEASURES if scaled else ()
    rows: list[list[Cell]] = [list(map(row.get, columns)) for row in counts + events]
    return Response(csv_bytes([columns, *rows]), headers=_DOWNLOAD, media_type="text/csv")


@router.get("/detections.csv")
def export_detections(app: App) -> Response:
    """Each insect that counts, after a person's corrections."""

    def rows() -> Iterator[list[Cell]]:
        yield ["date", *_OF_PHOTO, "photo", "label", "x1", "y1", "x2", "y2", "length_mm"]
        for number in app.photos.numbers("count IS NOT NULL"):
            row, _, review = app.photos.get(number)
            facts, boxes = [row[name] for name in ("day", *_OF_PHOTO, "name")], counted_boxes(review)
            for box, length in zip(boxes, lengths_mm(boxes, row, review), strict=True):
                yield [*facts, box[4], *box[:4], length]

    return Response(csv_bytes(rows()), headers=_DOWNLOAD, media_type="text/csv")


@router.get("/labels.zip")
def export_labels(app: App, to: LabelFormat = "coco") -> Response:
    archive = tempfile.TemporaryFile()  # noqa: SIM115  (it outlives this call)
    try:
        _write_labels(app, to, archive)
    except BaseException:
        archive.close()
        raise
    return StreamingResponse(_chunks(archive), headers=_DOWNLOAD, media_type="application/zip")


def _write_labels(service: Service, label_format: LabelFormat, target: IO[bytes]) -> None:
    """A zip of what people have checked. A model's unchecked boxes are no labels."""
    with tempfile.TemporaryDirectory(prefix="greenfly-") as scratch:
        folder, numbers = Path(scratch), service.photos.numbers("teaches")
        if not (samples := [sample for number in numbers for sample in checked_samples(service, number, folder)]):
            raise GreenflyError("No photo is checked yet, so there are no labels. Review one, and mark it as checked.")
        labels = sorted({"aphid", *Boxes.join(sample.boxes for sample in samples).labels.tolist()})
        write_dataset(samples, labels, folder / "labels", label_format)
        with zipfile.ZipFile(target, "w") as archive:
            for file in sorted((folder / "labels").iterdir()):
                archive.write(file, f"labels/{file.name}")


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(2**20), b"")
