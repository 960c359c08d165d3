"""Setting up trials, and their results."""

from typing import Annotated, Self

from fastapi import APIRouter
from fastapi.responses import JSONResponse, Response
from pydantic import Field, model_validator

from greenfly.errors import GreenflyError
from greenfly.web.routes.inputs import App, Day, Input, Name, Number, PlaceName
from greenfly.web.service import Service
from greenfly.web.trials import Setup

MOST_PLOTS = 2_000

router = APIRouter(prefix="/trials")


class NewTrial(Input):
    name: Name
    plots: Annotated[dict[PlaceName, Name], Field(max_length=MOST_PLOTS)]
    control: Name = ""
    treated: Day | None = None
    first: Day | None = None
    last: Day | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not (self.name and self.plots):
            raise GreenflyError("A trial needs a name and at least one place.")
        if self.first and self.last and self.last < self.first:
            raise GreenflyError("The trial's last day is before its first. Correct one of them.")
        return self


class ChangedTrial(NewTrial):
    revision: int


@router.get("")
def list_trials(app: App) -> Response:
    outcomes = app.trials.outcomes(app.places.records(), app.places.events())
    results = [
        each.to_record() | {"id": number, "efficacy": [effect.to_record() for effect in each.effects]}
        for number, each in outcomes
    ]
    return JSONResponse({"trials": app.trials.listed(), "results": results, "treatments": _treatments(app)})


@router.post("", status_code=201)
def add_trial(trial: NewTrial, app: App) -> dict[str, int]:
    return {"id": app.trials.save(_respelled(trial, app))}


@router.put("/{number}", status_code=204)
def change_trial(number: Number, trial: ChangedTrial, app: App) -> None:
    app.trials.save(_respelled(trial, app), number, trial.revision)


@router.delete("/{number}", status_code=204)
def delete_trial(number: Number, app: App) -> None:
    app.trials.mark(number, deleted=True)


@router.post("/{number}/restore", status_code=204)
def restore_trial(number: Number, app: App) -> None:
    app.trials.mark(number, deleted=False)


def _treatments(app: Service) -> dict[str, list[str]]:
    """Every place, with the treatments that its counts name."""
    found: dict[str, list[str]] = {}
    for row in app.database.rows("SELECT DISTINCT place, treatment FROM photos WHERE deleted = 0 ORDER BY 1, 2"):
        found.setdefault(row["place"], []).extend(filter(None, [row["treatment"]]))
    return found


def _respelled(trial: NewTrial, app: Service) -> Setup:
    """Names that differ only in case are one."""
    known = _treatments(app)
    places = {place.casefold(): place for place in known}
    treatments = {name.casefold(): name for own in (trial.plots.values(), *known.values()) for name in own}
    plots = {places.get(place.casefold(), place): treatments[name.casefold()] for place, name in trial.plots.items()}
    return trial.columns("revision") | {"plots": plots}
