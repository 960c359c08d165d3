"""The app put together."""

import mimetypes
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from greenfly.errors import GreenflyError
from greenfly.io.text import plain_text
from greenfly.web.guard import Guard
from greenfly.web.routes import export, models, photos, trends
from greenfly.web.service import Service
from greenfly.web.store.database import ConflictError, NotFoundError

_STATUSES: dict[type, int] = {NotFoundError: 404, ConflictError: 409}

mimetypes.add_type("text/javascript", ".js")  # Windows may say otherwise, and browsers then refuse the modules.


def create_app(service: Service, token: str | None = None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        service.close()

    # FastAPI's own pages about the API would load their scripts from the internet.
    app = FastAPI(title="greenfly", openapi_url="/api/openapi.json", docs_url=None, redoc_url=None, lifespan=lifespan)
    app.state.service = service
    for subject in (photos, trends, models, export):
        app.include_router(subject.router, prefix="/api")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    for kind in (GreenflyError, RequestValidationError, HTTPException, sqlite3.OperationalError):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(Guard, token=token)
    return app


def _explain(_: Request, error: Exception) -> JSONResponse:
    match error:
        case RequestValidationError():
            first = error.errors()[0]
            status, message = 422, f"{'.'.join(map(str, first['loc'][1:])) or 'The request'}: {first['msg']}."
        case HTTPException():
            status, message = error.status_code, error.detail
        case sqlite3.OperationalError():
            status, message = 507, f"The store cannot be used ({error}), so nothing was saved. Is the disk full?"
        case _:
            status, message = _STATUSES.get(type(error), 400), str(error)
    return JSONResponse({"error": plain_text(message)}, status)
