"""`greenfly serve` in a process that can be killed, and the network between it and a browser."""

import http.client
import multiprocessing
import re
import socket
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import httpx2

from greenfly.cli.main import main

WRITES = "^(POST|PUT|PATCH|DELETE) "

# A fork of a process that has done the imports starts in a fraction of the time.
_PROCESSES = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
_PROCESSES.set_forkserver_preload(["greenfly.cli.main", "greenfly.web.app", "openvino", "httpx2", "pytest"])
_WATCH = b"addEventListener('error', (event) => navigator.sendBeacon('/_error', event.message));"


def until(condition, what=None, seconds=20):
    """Wait for `condition()` to be true, and return it. `what()` describes a failure."""
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, what() if what else "It never came true."
        time.sleep(0.04)
    return result


def _serve(arguments, output):
    with output.open("w", buffering=1, encoding="utf-8") as sys.stdout:
        sys.argv = ["greenfly", "serve", *map(str, arguments)]
        main()


class Server:
    """`api` asks it directly, whatever the network does: `server.api.get("/photos").json()`."""

    def __init__(self, store: Path):
        self.store, self.port, self._process = store, 0, None
        self.api = httpx2.Client(trust_env=False, timeout=60, headers={"Connection": "close"})

    def start(self, *options):
        output = self.store.with_suffix(".out")
        output.write_text("")
        self._process = _PROCESSES.Process(target=_serve, args=(["--port", 0, "--store", self.store, *options], output))
        self._process.start()
        shown = until(
            lambda: re.search(r"http://127.0.0.1:(\d+)(?:\S*token=([\w-]+))?\S*\s", output.read_text("utf-8"))
        )
        self.port, self.token = int(shown[1]), shown[2]
        self.api.base_url = f"http://127.0.0.1:{self.port}/api"
        self.api.headers["Authorization"] = f"Bearer {self.token}"

    def kill(self):
        self.port = 0
        self._process.kill()
        self._process.join()


@dataclass
class Fault:
    kind: str
    pattern: str
    times: float
    value: object = None
    hits: int = 0


class Network(ThreadingHTTPServer):
    """The browsers' proxy. It leads `origin` to `server` and nothing anywhere else.

    A fault strikes the next `times` requests whose "METHOD /path?query" has the pattern; `math.inf` is until `mend`.
    It is returned, so that `until(lambda: fault.hits)` can wait for it. `asked` lists all requests in that form.
    """

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Relay)
        self._lock, self._mended, self._origins = threading.Lock(), threading.Event(), 0
        self.lead_to(None)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def lead_to(self, server):
        """Under a new name, for which the browser has stored nothing."""
        self._origins += 1
        self.server, self.origin = server, f"http://house{self._origins}.test"
        self.asked, self.errors = [], []
        self.mend()

    def cut(self):
        return self.refuse("", float("inf"))

    def refuse(self, pattern=WRITES, times=1):
        """The request never arrives."""
        return self._add("refuse", pattern, times)

    def drop_answer(self, pattern=WRITES, times=1):
        """The server does the work, and the browser never hears of it."""
        return self._add("drop", pattern, times)

    def delay(self, seconds, pattern="/api/", times=float("inf")):
        """The server does the work at once, and its answer is late."""
        return self._add("delay", pattern, times, seconds)

    def hang(self, pattern="/api/", times=float("inf")):
        """The request is held, and arrives late, at `mend`."""
        return self._add("hang", pattern, times)

    def rewrite(self, pattern, change, times=1):
        """`change` takes the answer's bytes and returns others."""
        return self._add("rewrite", pattern, times, change)

    def mend(self):
        self._faults, mended, self._mended = [], self._mended, threading.Event()
        mended.set()

    def _add(self, *fault):
        self._faults.append(Fault(*fault))
        return self._faults[-1]

    def _meet(self, request):
        with self._lock:
            self.asked.append(request)
            for fault in reversed(self._faults):
                if fault.hits < fault.times and re.search(fault.pattern, request):
                    fault.hits += 1
                    return fault.kind, fault.value
        return None, None


class _Relay(BaseHTTPRequestHandler):
    """Each connection carries one request, because browsers quietly repeat one that fails on a reused connection."""

    def relay(self):
        network, length = self.server, int(self.headers.get("Content-Length", 0))
        server, mended, body = network.server, network._mended, self.rfile.read(length)
        if not self.path.startswith(f"{network.origin}/") or len(body) < length:
            return None
        path = self.path.removeprefix(network.origin)
        if path == "/_error":
            network.errors.append(body.decode())
        if path in ("/_error", "/_watch.js"):
            return self.answer(200, [("Content-Type", "text/javascript")], _WATCH)
        kind, value = network._meet(f"{self.command} {path}")
        if kind == "hang":
            mended.wait()
        if kind == "refuse" or not (port := server.port):
            return None
        status, headers, content = self.forward(port, path, body)
        if kind == "delay":
            mended.wait(value)
        if kind == "rewrite":
            content = value(content)
        if urlsplit(path).path == "/":
            content = content.replace(b"<head>", b'<head><script src="/_watch.js"></script>')
        return None if kind == "drop" else self.answer(status, headers, content)

    def forward(self, port, path, body):
        # The server answers to addresses only, and a browser would take its own for a secure one.
        own, name = f"127.0.0.1:{port}", urlsplit(self.path).netloc
        headers = {key: text.replace(name, own) for key, text in self.headers.items()} | {"Connection": "close"}
        connection = http.client.HTTPConnection(own)
        connection.request(self.command, path, body, headers)
        with connection.getresponse() as response:
            return response.status, response.getheaders(), response.read()

    def answer(self, status, headers, content):
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.send_response_only(status)
        for key, text in headers:
            if key.lower() not in ("content-length", "transfer-encoding", "connection"):
                self.send_header(key, text)
        self.send_header("Content-Length", len(content))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(content)

    def handle(self):
        with suppress(OSError, http.client.HTTPException):  # Either end may be gone, as it is meant to be.
            super().handle()

    def log_message(self, *_):
        pass

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay  # noqa: N815
