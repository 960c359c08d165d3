"""Who may ask, and for how much. Every request passes here first."""

import ipaddress
import secrets
from contextlib import suppress
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from greenfly.errors import GreenflyError

MAX_UPLOAD_BYTES = 256 * 2**20  # A 50 MP TIFF takes 150.
MAX_JSON_BYTES = 16 * 2**20

_COOKIE = "greenfly-token"
_COOKIE_DAYS = 400  # Browsers keep none for longer.
_TOKEN_BYTES = 16
_TOKEN_FILE = "pairing-token"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def pairing_token(store: Path, renew: bool = False) -> str:
    """It lies beside the database, so that backups do not hold it. A new one unpairs every device."""
    path = store / _TOKEN_FILE
    try:
        token = "" if renew or not path.exists() else path.read_text("ascii", "ignore").strip()
        if len(token) < _TOKEN_BYTES:
            path.unlink(missing_ok=True)
            path.touch(mode=0o600)
            path.write_text(token := secrets.token_urlsafe(_TOKEN_BYTES), "ascii")
    except OSError as error:
        raise GreenflyError(f"{path}: the pairing cannot be kept ({error.strerror}). Change --store.") from error
    return token


class Guard:
    """Without a token only this computer's own names are served. With one, every request must carry it."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request, received = Request(scope), 0
        is_upload = request.headers.get("content-type", "").startswith("multipart/")
        limit = MAX_UPLOAD_BYTES if is_upload else MAX_JSON_BYTES
        too_large = f"This is over the limit of {limit // 2**20} MiB."

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > limit:
                raise HTTPException(413, too_large)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-cache")
            await send(message)

        answer: ASGIApp | None = self._turned_away(request)
        if answer is None and int(request.headers.get("content-length", 0)) > limit:
            answer = _refusal(413, too_large)
        return await (answer or self._app)(scope, receive_within_limit, send_with_headers)

    def _turned_away(self, request: Request) -> Response | None:
        host = request.headers.get("host", "")
        if not self._is_own(host):
            return _refusal(403, "greenfly does not answer to this name. Open the address that it printed.")
        if request.headers.get("origin", f"http://{host}") != f"http://{host}" or (
            request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and request.scope["path"] != "/"
        ):
            return _refusal(403, "greenfly does not answer other sites' pages.")
        if self._token is None:
            return None
        if request.scope["path"] == "/" and self._is_token(request.query_params.get("token", "")):
            welcome = RedirectResponse("/", 303)  # so the token leaves the address bar
            welcome.set_cookie(_COOKIE, self._token, max_age=_COOKIE_DAYS * 86_400, httponly=True, samesite="lax")
            return welcome
        offered = request.cookies.get(_COOKIE, ""), request.headers.get("authorization", "").removeprefix("Bearer ")
        if any(map(self._is_token, offered)):
            return None
        return _refusal(401, "This device is not paired. Scan the code that `greenfly serve --lan` shows.")

    def _is_own(self, host: str) -> bool:
        """Any other name could be a stranger's, pointed at this computer. An address cannot be."""
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        with suppress(ValueError):
            return ipaddress.ip_address(name).is_loopback or self._token is not None
        return name.lower() == "localhost"

    def _is_token(self, offered: str) -> bool:
        return secrets.compare_digest(offered.encode(errors="replace"), (self._token or "").encode())


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)
