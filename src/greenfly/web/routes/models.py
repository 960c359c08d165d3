"""Learning, switching models, and counting again."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Body
from fastapi.responses import Response

from greenfly.core.model import read_model
from greenfly.web.learning import FEWEST_PHOTOS, check_can_learn, learn
from greenfly.web.routes.inputs import App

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
