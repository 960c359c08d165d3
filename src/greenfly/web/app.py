"""The app put together, and served to browsers."""

import mimetypes
import socket
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from greenfly.errors import GreenflyError
from greenfly.io.text import plain_text
from greenfly.report.pages import STYLES
from greenfly.web.database import ConflictError, NotFoundError
from greenfly.web.guard import Guard
from greenfly.web.once import done_once
from greenfly.web.routes import audits, export, folders, loggers, mending, models, photos, teaching, trends, trials
from greenfly.web.service import Service

LOOPBACK = "127.0.0.1"

_STATUSES: dict[type, int] = {NotFoundError: 404, ConflictError: 409}
_MOST_CONNECTIONS = 200
_NO_ONE = ("192.0.2.1", 9)  # An address that is kept for examples.


mimetypes.add_type("text/javascript", ".js")  # Windows may say otherwise, and browsers then refuse the modules.


def create_app(service: Service, token: str | None = None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        service.close()

    # FastAPI's own pages about the API would load their scripts from the internet.
    app = FastAPI(title="greenfly", openapi_url="/api/openapi.json", docs_url=None, redoc_url=None, lifespan=lifespan)
    app.state.service = service
    for subject in (photos, folders, teaching, trends, trials, loggers, mending, models, audits, export):
        app.include_router(done_once(subject.router, service), prefix="/api")
    app.mount("/styles", StaticFiles(directory=STYLES))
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


def listen(port: int, everywhere: bool) -> socket.socket:
    try:
        listener = socket.create_server(("" if everywhere else LOOPBACK, port))
    except OSError as error:
        raise GreenflyError(f"Port {port} cannot be used ({error.strerror}). Choose another with --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small answer would wait 40 ms
    return listener


def lan_address() -> str:
    """Choosing a route sends nothing, and shows which of this computer's addresses the network knows."""
    with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect(_NO_ONE)
        return str(probe.getsockname()[0])
    with suppress(OSError):  # A field network may have no way out.
        return socket.gethostbyname(socket.gethostname())
    return LOOPBACK


def run(app: FastAPI, listener: socket.socket) -> None:
    # An access log would hold the token.
    settings = uvicorn.Config(
        app, log_level="warning", access_log=False, proxy_headers=False, limit_concurrency=_MOST_CONNECTIONS, ws="none"
    )
    uvicorn.Server(settings).run([listener])
