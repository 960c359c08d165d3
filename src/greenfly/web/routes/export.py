"""Downloads."""

import tempfile
from collections.abc import Iterator
from typing import IO

from fastapi import APIRouter
from fastapi.responses import Response, StreamingResponse

from greenfly.data.formats.write import LabelFormat
from greenfly.web.export import counts_csv, write_labels
from greenfly.web.routes.inputs import App

router = APIRouter(prefix="/export")


@router.get("/counts.csv")
def export_counts(app: App) -> Response:
    return Response(counts_csv(app), headers={"Content-Disposition": "attachment"}, media_type="text/csv")


@router.get("/labels.zip")
def export_labels(app: App, to: LabelFormat = "coco") -> Response:
    archive = tempfile.TemporaryFile()  # noqa: SIM115  (it outlives this call)
    try:
        write_labels(app, to, archive)
    except BaseException:
        archive.close()
        raise
    return StreamingResponse(
        _chunks(archive), headers={"Content-Disposition": "attachment"}, media_type="application/zip"
    )


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(2**20), b"")
