"""Doing a write once, however often it is sent. Its key and its answer are stored in the write's own transaction."""

import json
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Request
from fastapi.encoders import jsonable_encoder
from fastapi.responses import JSONResponse, Response
from fastapi.routing import APIRoute

from greenfly.web.database import Connection, insert
from greenfly.web.routes.photos import described
from greenfly.web.service import Service

_KEY = ContextVar[str | None]("key", default=None)


class _DoneError(Exception):
    """The same request has been answered."""


def done_once(router: APIRouter, service: Service) -> APIRouter:
    """The same routes, of which all that are not GET heed the header Idempotency-Key."""
    guarded = APIRouter()
    for route in router.routes:
        assert isinstance(route, APIRoute)
        if route.methods == {"GET"}:
            guarded.routes.append(route)
            continue
        endpoint, status = _once(route.endpoint, route.status_code or 200, service), route.status_code
        guarded.add_api_route(
            route.path, endpoint, methods=route.methods, status_code=status, dependencies=[Depends(_note_key)]
        )
    return guarded


async def _note_key(request: Request, idempotency_key: Annotated[str | None, Header(max_length=120)] = None) -> None:
    """It is async so that the endpoint's thread inherits what it sets."""
    _KEY.set(idempotency_key and f"{request.method} {request.url.path} {idempotency_key}")


def _once(endpoint: Callable[..., Any], status: int, service: Service) -> Callable[..., Any]:
    database = service.database

    @wraps(endpoint)
    def answer(**arguments: Any) -> Any:
        if not (key := _KEY.get()):
            return endpoint(**arguments)

        def check(connection: Connection) -> None:
            if connection.execute("SELECT 1 FROM answers WHERE key = ?", (key,)).fetchone():
                raise _DoneError

        try:
            with database.reading() as connection:
                check(connection)
            # Again once it may write, since its twin may have been under way.
            with database.joining(check) as joint:
                response = _as_response(endpoint(**arguments), status)
                if joint.connection:
                    insert(joint.connection, "answers", {"key": key} | _to_keep(response))
                return response
        except _DoneError:
            return _repeated(service, **database.rows("SELECT status, body, photo FROM answers WHERE key = ?", key)[0])

    return answer


def _as_response(answer: Any, status: int) -> Response:
    if isinstance(answer, Response):
        return answer
    return Response(status_code=status) if status == 204 else JSONResponse(jsonable_encoder(answer), status)


def _to_keep(response: Response) -> dict[str, Any]:
    """Of a photo, only its id. Its boxes are bulky, and its position must go when it is erased."""
    body = json.loads(bytes(response.body) or "null")
    photo = body["id"] if isinstance(body, dict) and "digest" in body else None
    kept = body if photo is None else {name: body[name] for name in ("new", "revision") if name in body}
    return {"status": response.status_code, "body": json.dumps(kept), "photo": photo}


def _repeated(service: Service, status: int, body: str, photo: int | None) -> Response:
    kept = json.loads(body)
    return _as_response(kept if photo is None else described(service, photo) | kept, status)
