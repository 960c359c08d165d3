import numpy as np
import pytest
from fastapi.testclient import TestClient

from greenfly.images.draw import encode_jpeg
from greenfly.images.sample import render_leaf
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
def two_colours():
    """A leaf with six green aphids and six red ones: its file, and the centres of the red."""

    def render(seed):
        pixels, boxes = render_leaf(width=448, height=336, aphids=12, length=(30, 38), seed=seed)
        for x1, y1, x2, y2 in boxes.corners[::2].round().astype(int):
            body = pixels[y1:y2, x1:x2]
            body[...] = np.where(body[..., :1] > 140, body * (1, 0.45, 0.7), body)
        return encode_jpeg(pixels), boxes.centres[::2].tolist()

    return render
