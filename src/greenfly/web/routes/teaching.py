"""Finding more like a photo's marks, and keeping that for its place."""

from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse, Response

from greenfly.core.kinds import is_aphid
from greenfly.web.routes.inputs import App, Label, Number, PlaceName

router = APIRouter()


@router.get("/label")
def describe_label(name: Label, app: App) -> dict[str, Any]:
    """How a new label is spelled in the store, and whether it adds to the aphid count."""
    return {"name": app.spelled_label(name), "is_aphid": is_aphid(name)}


@router.post("/photos/{number}/prepare", status_code=204)
def prepare(number: Number, app: App) -> None:
    app.teacher.prepare(number)


@router.post("/photos/{number}/more")
def find_more(number: Number, app: App) -> Response:
    """What the saved review's marks lead to. Nothing changes until `changes` are sent as part of a review."""
    review, doubtful = app.teacher.find_more(number)
    changes = {"boxes": review.boxes, "proposed": review.proposed, "taught": review.taught}
    return JSONResponse({"changes": changes, "doubtful": doubtful} | app.labels_for(number, review.boxes + doubtful))


@router.post("/photos/{number}/keep", status_code=204)
def keep(number: Number, app: App) -> None:
    """The later photos of its place are counted with what its marks teach."""
    app.teacher.keep(number)


@router.get("/lessons")
def list_lessons(place: PlaceName, app: App) -> dict[str, Any]:
    place = app.places.spelled(place)
    examples = [
        {"photo": photo, "name": app.photos.get(photo).row["name"], "marks": Counter(mark[4] for mark in marks)}
        for photo, marks in app.lessons.examples(place)
    ]
    return {"examples": examples, "counted_by_others": len(app.counted_by_others(place))}


@router.delete("/lessons", status_code=204)
def forget(place: PlaceName, app: App, photo: Annotated[int | None, Query(ge=1)] = None) -> None:
    """One photo's marks, or all. Counts that were made with them stay until a recount."""
    app.teacher.forget(app.places.spelled(place), photo)


@router.post("/lessons/recount", status_code=202)
def recount_place(place: PlaceName, app: App) -> None:
    app.tasks.start("recounting", lambda report: app.recount(report, app.places.spelled(place)))
