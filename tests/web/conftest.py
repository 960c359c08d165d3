import subprocess
import sys
from contextlib import contextmanager

import pytest
from fastapi.testclient import TestClient

from greenfly.web.app import create_app
from greenfly.web.service import Service


@pytest.fixture
def client(tmp_path):
    with TestClient(create_app(Service(tmp_path / "store")), "http://localhost") as client:
        yield client


@pytest.fixture
def upload(client, leaves):
    def send(leaf=0, name="leaf.jpg", **tags):
        data = leaves[leaf].photo.read_bytes() if isinstance(leaf, int) else leaf
        return client.post("/api/photos", files={"photo": (name, data)}, data=tags).json()

    return send


@pytest.fixture(scope="session")
def serving():
    """The real command, on a free port of this computer."""

    @contextmanager
    def serve(store):
        command = [sys.executable, "-m", "greenfly", "serve", "--port", "0", "--store", store]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process.stdout.readline().split()[1], process
            finally:
                process.kill()

    return serve
