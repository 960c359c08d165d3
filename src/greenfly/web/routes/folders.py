"""The tags that a folder's paths and metadata.csv give its photos. Nothing is stored."""

import tempfile
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import Base64Bytes, Field, ValidationError

from greenfly.batch.design import design_of, listed
from greenfly.batch.pattern import Cells, Pattern
from greenfly.errors import GreenflyError
from greenfly.io.dates import parse_moment_column
from greenfly.io.text import plain_text
from greenfly.monitor.count_sheet import KINDS
from greenfly.web.routes.inputs import Day, Input, PxPerMm, Tags

router = APIRouter()

_MOST_PHOTOS = 20_000
_TAGS = {"place": "place", "plot": "place", "kind": "kind", "unit": "unit", "treatment": "treatment"}
_TAGS |= {"picked": "picked", "px_per_mm": "px_per_mm", "date": "day", "day": "day"}
"""By column. Of two for one tag, the first serves. In the app, a trial's plots are places."""
_TOP = Path("/")

FolderPath = Annotated[str, Field(min_length=1, max_length=1_000)]


class Folder(Input):
    pattern: str = ""
    photos: Annotated[list[FolderPath], Field(max_length=_MOST_PHOTOS)]
    tables: dict[FolderPath, Base64Bytes] = Field(default_factory=dict, max_length=1_000)
    day_zero: Day | None = None


class PhotoTags(Tags):
    day: Day | None = None
    px_per_mm: PxPerMm | None = None


@router.post("/folder")
def read_folder(folder: Folder) -> dict[str, Any]:
    """For each of `photos`, its `tags` or why it is a `misfit`."""
    photos, pattern = list(map(Path, folder.photos)), Pattern(folder.pattern) if folder.pattern.strip() else None
    with tempfile.TemporaryDirectory(prefix="greenfly-") as scratch:
        files = {name: Path(scratch, f"{number}.csv") for number, name in enumerate(folder.tables)}
        for name, file in files.items():
            file.write_bytes(folder.tables[name])
        tables = {(_TOP / name).absolute(): file for name, file in files.items()}
        design = design_of({photo: len(photo.parts) for photo in photos}, pattern, tables, start=_TOP)
    notes = design.notes
    for name, file in files.items():
        notes = [note.replace(str(file), name) for note in notes]
    columns: dict[str, str] = {}
    for column in filter(design.columns.__contains__, _TAGS):
        columns.setdefault(_TAGS[column], column)
    if unused := [column for column in design.columns if column not in columns.values()]:
        notes.append(f"The app has no tag for {listed(unused)}. It has date, place, kind, unit and treatment.")
    try:
        days = _days({photo: cells.get(columns.get("day", "")) for photo, cells in design.cells.items()}, folder)
    except (ValueError, OverflowError) as error:
        raise GreenflyError(f"The dates cannot be read: {str(error).partition(': ')[2] or error}.") from error
    found: list[dict[str, Any]] = [
        {"misfit": design.misfits[photo]} if photo in design.misfits else _tags(design.of(photo), columns, days[photo])
        for photo in photos
    ]
    distinct = {tag: len({each.get("tags", {}).get(tag) for each in found} - {None}) for tag in columns}
    return {"photos": found, "distinct": distinct, "notes": list(map(plain_text, notes))}


def _days(texts: dict[Path, str | None], folder: Folder) -> dict[Path, date | None]:
    """A number counts from `day_zero`."""
    written = sorted({text for text in texts.values() if text})
    numbers = {text for text in written if len(text) < 5 and text.lstrip("-").replace(".", "", 1).isdecimal()}
    dated = dict(enumerate(text for text in written if text not in numbers))
    days = {dated[at]: moment.date() for at, moment in parse_moment_column(dated, None).items()}
    if numbers and folder.day_zero is None:
        raise GreenflyError("These days are numbers. Give the date of day 0.")
    if folder.day_zero:
        days |= {text: folder.day_zero + timedelta(float(text)) for text in numbers}
    return {photo: days.get(text or "") for photo, text in texts.items()}


def _tags(cells: Cells, columns: dict[str, str], day: date | None) -> dict[str, Any]:
    tags: dict[str, Any] = {tag: cells[column] for tag, column in columns.items() if column in cells}
    if "kind" in tags:
        tags["kind"] = KINDS.get(tags["kind"].lower(), tags["kind"])
    try:
        checked = PhotoTags.model_validate(tags | ({"day": day} if day else {}))
    except ValidationError as error:
        first = error.errors()[0]
        return {"misfit": f"`{first['input']}` is no {first['loc'][0]}. {first['msg']}"}
    return {"tags": checked.model_dump(mode="json", exclude_unset=True)}
