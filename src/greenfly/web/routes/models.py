"""Learning, switching models, counting again, and audits."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Body
from fastapi.responses import Response

from greenfly.core.model import read_model
from greenfly.web.learning import FEWEST_PHOTOS, check_can_learn, learn
from greenfly.web.routes.inputs import App
from greenfly.web.store.audits import audit_report, draw_audit

router = APIRouter()


@router.get("/models")
def list_models(app: App) -> dict[str, Any]:
    return {
        "active": app.counter.model_id,
        "bundled": read_model().id,
        "learned": app.models.listed(),
        "checked_photos": len(app.photos.numbers("teaches")),
        "photos_needed": FEWEST_PHOTOS,
        "counted_by_others": len(app.counted_by_others()),
        "task": app.tasks.latest and vars(app.tasks.latest),
    }


@router.post("/models/learn", status_code=202)
def start_learning(app: App, minutes: Annotated[float, Body(embed=True, gt=0, le=1440)] = 10) -> None:
    check_can_learn(app)
    app.tasks.start("learning", partial(learn, app, minutes))


@router.post("/models/recount", status_code=202)
def start_recount(app: App) -> None:
    """Count again what another model counted. Corrections are kept."""
    app.tasks.start("recounting", app.recount)


@router.post("/models/stop", status_code=204)
def stop_task(app: App) -> None:
    app.tasks.stop()


@router.put("/models/active", status_code=204)
def switch_model(app: App, model: Annotated[str, Body(embed=True, max_length=64)]) -> None:
    app.switch_to(model)


@router.get("/models/{model}/file")
def model_file(model: str, app: App) -> Response:
    """For `greenfly count --model`."""
    attachment = {"Content-Disposition": 'attachment; filename="learned.greenfly"'}
    return Response(app.models.file(model), headers=attachment, media_type="application/zip")


@router.get("/audit")
def get_audit(app: App) -> dict[str, Any] | None:
    return audit_report(app.database)


@router.post("/audit", status_code=201)
def new_audit(app: App, photos: Annotated[int, Body(embed=True, ge=1, le=500)] = 20) -> dict[str, Any] | None:
    model = app.counter.model
    draw_audit(app.database, model.id, photos, app.models.learned_from(model))
    return audit_report(app.database)
