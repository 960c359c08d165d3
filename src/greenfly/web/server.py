"""Listening for browsers."""

import socket
from contextlib import suppress

import uvicorn
from fastapi import FastAPI

from greenfly.errors import GreenflyError

LOOPBACK = "127.0.0.1"
_MOST_CONNECTIONS = 200
_NO_ONE = ("192.0.2.1", 9)  # An address that is kept for examples.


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
