"""Mending the records: the tags of many at once, a place's name, and erasing."""

from functools import cache
from typing import Annotated

from fastapi import APIRouter, Query

from greenfly.errors import GreenflyError
from greenfly.web.database import ConflictError, NotFoundError, Row
from greenfly.web.routes.inputs import App, RecordId, Renaming, Retagging, Selection
from greenfly.web.store.erasing import erase
from greenfly.web.store.renaming import known_places, rename_place

router = APIRouter()

_NAMES = ("place", "unit", "treatment")


@router.get("/records")
def records(id: Annotated[list[RecordId], Query(max_length=500)], app: App) -> list[Row]:  # noqa: A002
    """These photos and counts as they are now, deleted or not."""
    return list(app.photos.rows(id).values())


@router.post("/retag", status_code=204)
def retag(retagging: Retagging, app: App) -> None:
    """Change the tags that are given, of all these photos and counts or of none."""

    @cache
    def spelled(*names: str) -> Row:
        return app.places.respelled(dict(zip(_NAMES, names, strict=True)))

    rows, changes = app.photos.rows([each.id for each in retagging.records]), dict[int, Row]()
    for each in retagging.records:
        if each.id not in rows:
            raise NotFoundError(f"There is no photo {each.id}.")
        given = each.model_dump(mode="json", exclude_unset=True, exclude={"id"})
        row = rows[each.id] | given
        row |= spelled(*(row[name] for name in _NAMES))
        changes[each.id] = {name: row[name] for name in {*given, *_NAMES} if row[name] != rows[each.id][name]}
    app.photos.change_many({number: columns for number, columns in changes.items() if columns})


@router.post("/places/rename")
def rename(renaming: Renaming, app: App) -> dict[str, str]:
    """Its counts, events, threshold, lessons, trials and logger files go along."""
    places = known_places(app.database)
    if (place := renaming.place) not in places:
        raise NotFoundError(f"There is no place called {place}.")
    if not renaming.to:
        raise GreenflyError("Give the place a name.")
    other = next((name for name in places if name != place and name.casefold() == renaming.to.casefold()), None)
    if other is not None:
        if not renaming.join:
            raise ConflictError(f"{other} is a place already. Join the two, or choose another name.")
        app.teacher.check_joinable(place, other)
    if (to := other or renaming.to) != place:
        rename_place(app.database, place, to)
    return {"place": to}


@router.post("/erase", status_code=204)
def erase_for_good(selection: Selection, app: App) -> None:
    """Only what is deleted. It cannot be restored."""
    rows = app.photos.rows(selection.ids)
    if kept := [row for row in rows.values() if not row["deleted"]]:
        raise ConflictError(f"{kept[0]['name'] or 'One count'} is not deleted, so nothing was erased. Delete it first.")
    for number in rows:
        app.teacher.unlearn(number)
    erase(app.database, list(rows))
