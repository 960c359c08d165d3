import csv
from dataclasses import replace
from pathlib import Path

import pytest

from greenfly.core.model import read_model, write_model
from greenfly.images.draw import encode_jpeg
from greenfly.images.sample import render_leaf


@pytest.fixture(scope="session")
def leaf_jpeg() -> bytes:
    return encode_jpeg(render_leaf(width=320, height=256, aphids=6, length=28, seed=1)[0])


@pytest.fixture
def add_photos(tmp_path, leaf_jpeg):
    """Put a small leaf with a few aphids under each of the given names."""

    def add(*names: str) -> None:
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(leaf_jpeg)

    return add


@pytest.fixture
def relabelled_model(tmp_path):
    """The bundled model under other labels."""

    def make(*labels: str) -> Path:
        model = read_model()
        names = dict(zip(model.card.labels, labels, strict=True))
        thresholds, widths = (
            {names.get(label, label): value for label, value in values.items()}
            for values in (model.thresholds, model.range_widths)
        )
        path, card = tmp_path / "other.greenfly", replace(model.card, labels=labels)
        write_model(replace(model, card=card, thresholds=thresholds, range_widths=widths, modes={}), path)
        return path

    return make


@pytest.fixture
def read_csv(tmp_path):
    def read(name: str) -> list[dict[str, str]]:
        with (tmp_path / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    return read
