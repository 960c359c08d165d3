"""Audits: the model's error on a random sample."""

from typing import Annotated, Any

from fastapi import APIRouter
from fastapi.responses import Response
from pydantic import Field

from greenfly.io.tables import Cell, csv_bytes
from greenfly.web.routes.inputs import App, Input, Name, Number
from greenfly.web.store.audits import FEWEST_PHOTOS

_OF_PHOTO = {"photo": "name", "date": "day"} | {name: name for name in ("place", "kind", "unit", "model")}
_COLUMNS = _OF_PHOTO | {"model_count": "counted", "checked_count": "true", "in_region": "in_region"}

router = APIRouter()


class NewAudit(Input):
    photos: Annotated[int, Field(ge=FEWEST_PHOTOS, le=500)] = 20
    place: Name | None = None


@router.post("/audit", status_code=201)
def draw_audit(app: App, audit: NewAudit | None = None) -> dict[str, Any]:
    audit = audit or NewAudit()
    models = {place: app.teacher.model_for(place) for place in app.places.names()}
    learned_from = app.models.learned_from(app.counter.model)
    return app.audits.report(app.audits.draw(audit.place or None, audit.photos, models, learned_from))


@router.get("/audit")
def last_audit(app: App, place: Name | None = None) -> dict[str, Any] | None:
    return next(map(app.audits.report, app.audits.numbers(place or None)), None)


@router.get("/audits")
def list_audits(app: App, place: Name | None = None) -> list[dict[str, Any]]:
    return list(map(app.audits.report, app.audits.numbers(place or None)))


@router.get("/audits/{number}")
def get_audit(number: Number, app: App) -> dict[str, Any]:
    return app.audits.report(number)


@router.get("/audits/{number}/counts.csv")
def export_audit(number: Number, app: App) -> Response:
    rows: list[list[Cell]] = [list(map(row.get, _COLUMNS.values())) for row in app.audits.counts(number)]
    attachment = {"Content-Disposition": f'attachment; filename="audit-{number}.csv"'}
    return Response(csv_bytes([list(_COLUMNS), *rows]), headers=attachment, media_type="text/csv")
