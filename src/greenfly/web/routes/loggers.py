"""Adding a place's logger files, and taking them out again."""

import tempfile
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Form, UploadFile

from greenfly.io.dates import DateOrder
from greenfly.io.text import tidy_name
from greenfly.monitor.logger_file import Degrees, read_logger
from greenfly.web.routes.inputs import App, Number, PlaceName

router = APIRouter(prefix="/logger")


@router.get("")
def list_loggers(place: PlaceName, app: App) -> list[dict[str, Any]]:
    return app.loggers.listed(place)


@router.post("", status_code=204)
def add_logger(
    place: Annotated[PlaceName, Form()],
    file: UploadFile,
    app: App,
    dates: Annotated[DateOrder | None, Form()] = None,
    degrees: Annotated[Degrees | None, Form()] = None,
) -> None:
    name = tidy_name(file.filename or "The logger's file")[-255:]
    with tempfile.TemporaryDirectory(prefix="greenfly-") as scratch:
        copy = Path(scratch, "logger.csv")
        copy.write_bytes(file.file.read())
        log = read_logger(copy, dates, degrees, name)
    app.loggers.add(app.places.spelled(place), name, log)


@router.delete("/{number}", status_code=204)
def delete_logger(number: Number, app: App) -> None:
    app.loggers.mark(number, deleted=True)


@router.post("/{number}/restore", status_code=204)
def restore_logger(number: Number, app: App) -> None:
    app.loggers.mark(number, deleted=False)
