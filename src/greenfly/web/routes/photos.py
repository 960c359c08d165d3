"""Counting, storing and reviewing photos."""

import io
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, UploadFile
from fastapi.responses import JSONResponse, Response

from greenfly.batch.scale import scanned_px_per_mm
from greenfly.errors import GreenflyError
from greenfly.images.draw import encode_jpeg
from greenfly.images.pyramid import reduced
from greenfly.images.read import read_upload
from greenfly.io.text import tidy_name
from greenfly.report.gallery import close_up_jpeg
from greenfly.web.measures import measures
from greenfly.web.review import Review, aphid_range, as_boxes, within
from greenfly.web.routes.inputs import MOST_LABELS, App, NewReview, NewScale, NewTags, Number, Tags, TypedCount, Upload
from greenfly.web.service import MAX_UPLOAD_PIXELS, Service
from greenfly.web.store.photos import Listing

router = APIRouter()

_LONGEST_SHOWN = 8192  # Phones refuse larger pictures.


@router.post("/count")
def count(photo: UploadFile, app: App, min_score: Annotated[float | None, Query(ge=0, le=1)] = None) -> Response:
    """The record of `greenfly count --json`. Nothing is stored."""
    with app.decoding:
        result = app.counter.count(read_upload(photo.file.read(), _name_of(photo), MAX_UPLOAD_PIXELS), min_score)
    return JSONResponse(result.to_record())


@router.post("/photos")
def add_photo(upload: Annotated[Upload, Form(media_type="multipart/form-data")], app: App) -> Response:
    """Count a photo and store it. One that is stored already is left as it is."""
    data = upload.photo.file.read()
    scale = {"px_per_mm": upload.px_per_mm or scanned_px_per_mm(io.BytesIO(data))}
    tags = _tags(app, upload, "photo", "today") | scale
    number, is_new = app.add_photo(data, _name_of(upload.photo), tags, upload.today)
    return JSONResponse(described(app, number) | {"new": is_new}, 201 if is_new else 200)


@router.post("/counts")
def add_count(typed: TypedCount, app: App) -> Response:
    """Log a unit that was counted by eye. By default it is clean."""
    return JSONResponse(described(app, app.photos.add_count(_tags(app, typed))), 201)


@router.get("/photos")
def list_photos(
    app: App,
    view: Listing = "newest",
    place: str | None = None,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=1, le=500)] = 60,
) -> Response:
    rows, total = app.photos.listed(view, place, offset, limit)
    return JSONResponse({"photos": rows, "total": total})


@router.get("/photos/{number}")
def get_photo(number: Number, app: App) -> Response:
    return JSONResponse(described(app, number))


@router.put("/photos/{number}/tags")
def set_tags(number: Number, tags: NewTags, app: App) -> Response:
    app.photos.change(number, tags.revision, _tags(app, tags, "revision"))
    return JSONResponse(described(app, number) | _following(tags.revision))


@router.put("/photos/{number}/scale")
def set_scale(number: Number, scale: NewScale, app: App) -> Response:
    if app.photos.get(number).record is None:
        raise GreenflyError("This count has no photo to measure.")
    app.photos.change(number, scale.revision, scale.columns("revision"))
    return JSONResponse(_measured(app, number) | _following(scale.revision))


@router.put("/photos/{number}/review")
def set_review(number: Number, review: NewReview, app: App) -> Response:
    """Replace the photo's boxes and regions. The model's own detections are kept beside them."""
    row, labels = app.photos.get(number).row, {box[4] for box in review.boxes}
    for x1, y1, x2, y2, _ in review.boxes:
        if not (x1 < x2 <= (row["width"] or 0) and y1 < y2 <= (row["height"] or 0)):
            raise GreenflyError(f"The box at {x1:g}, {y1:g}, {x2:g}, {y2:g} has no area, or leaves the photo.")
    if len(labels) > MOST_LABELS:
        raise GreenflyError(f"A photo can have {MOST_LABELS} labels, and this has {len(labels):,}. Join some.")
    spelled = {label: label if label in (row["by_label"] or ()) else app.spelled_label(label) for label in labels}
    boxes = [(*box[:4], spelled[box[4]]) for box in review.boxes]
    changed = Review(boxes, review.region, review.checked, review.checked_regions, taught=review.taught)
    if (old := review.earlier) is not None:
        earlier = Review(old.boxes, old.region, old.checked, old.checked_regions, taught=old.taught)
        proposed = old.proposed or [], (old.proposed or []) if review.proposed is None else review.proposed
        app.photos.revise(number, lambda stored: stored.merged(earlier.after(proposed[0]), changed.after(proposed[1])))
        return JSONResponse(described(app, number))
    if review.revision is None:
        raise GreenflyError("A review needs the photo's `revision`, or the `earlier` review to be merged with.")
    app.photos.review(number, review.revision, changed, review.proposed)
    return JSONResponse(_measured(app, number) | _following(review.revision))


@router.delete("/photos/{number}", status_code=204)
def delete_photo(number: Number, app: App) -> None:
    """It leaves the lists and trends, and can be restored."""
    app.photos.change(number, None, {"deleted": True})


@router.post("/photos/{number}/restore", status_code=204)
def restore_photo(number: Number, app: App) -> None:
    app.photos.change(number, None, {"deleted": False})


@router.get("/photos/{number}/thumbnail")
def thumbnail(number: Number, app: App) -> Response:
    return Response(app.photos.picture(number, "thumbnail"), media_type="image/jpeg")


@router.get("/photos/{number}/close-up")
def close_up(number: Number, app: App) -> Response:
    """Small, of where the aphids that count are most crowded, with their boxes."""
    review = app.photos.get(number).review
    with app.decoding:
        jpeg = close_up_jpeg(app.read(number).pixels, as_boxes(review.boxes)[within(review.boxes, review.region)])
    # The page's address for it changes with the photo's revision.
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})


@router.get("/photos/{number}/picture")
def picture(number: Number, app: App) -> Response:
    """A JPEG that a browser shows upright."""
    original, row = app.photos.picture(number, "original"), app.photos.get(number).row
    if original.startswith(b"\xff\xd8") and max(row["width"], row["height"]) <= _LONGEST_SHOWN:
        return Response(original, media_type="image/jpeg")
    with app.decoding:
        return Response(encode_jpeg(reduced(app.read(number).pixels, _LONGEST_SHOWN), 92), media_type="image/jpeg")


def _following(revision: int | None) -> dict[str, int]:
    """The revision of this change, whatever has happened since, or the next could overwrite another's."""
    return {} if revision is None else {"revision": revision + 1}


def _name_of(photo: UploadFile) -> str:
    return tidy_name((photo.filename or "photo")[-255:])


def _tags(app: Service, tags: Tags, *without: str) -> dict[str, Any]:
    return app.places.respelled(tags.columns(*without))


def _measured(app: Service, number: int) -> dict[str, Any]:
    row, _, review = app.photos.get(number)
    return row | {"measures": measures(row, review)}


def described(app: Service, number: int) -> dict[str, Any]:
    row, record, review = app.photos.get(number)
    shown = {name: getattr(review, name) for name in ("boxes", "region", "checked_regions", "proposed", "taught")}
    found = {"record": record, "range": record and aphid_range(record)}
    found["measures"] = measures(row, review)
    return row | shown | found | app.labels_for(number, review.boxes + review.removed)
