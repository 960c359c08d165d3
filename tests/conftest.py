import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pytest

from greenfly.cli.main import main  # importing greenfly also turns OpenVINO's usage reports off, for every test
from greenfly.core.boxes import Boxes
from greenfly.core.sample import Sample
from greenfly.data.write import write_dataset
from greenfly.images.draw import encode_jpeg
from greenfly.images.sample import render_leaf

pytest_plugins = ["browser_fixtures"]


def pytest_xdist_auto_num_workers(config):
    """The whole suite gets up to four processes, with one thread of arithmetic each. Named tests run in this one."""
    if config.args_source is not pytest.Config.ArgsSource.TESTPATHS:
        return 0
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    return min(os.cpu_count() + 1, 4)  # Browsers and streams leave a core waiting.


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One process takes a whole file, or all of one browser's tests. Those take longest, and so go first."""

    def engine(item):
        return item.callspec.params["engine"] if "engine" in item.fixturenames else ""

    items.sort(key=lambda item: (bool(engine(item)), "train" in item.path.parts), reverse=True)
    for item in items:
        item.add_marker(pytest.mark.xdist_group(engine(item) or item.path.stem))


class Run(NamedTuple):
    status: int
    stdout: str
    stderr: str


@pytest.fixture(scope="session")
def shared() -> Path:
    """The folder of real photos beside the checkout. Tests that need it are skipped without it."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("no real photos in ../shared/data")
    return folder


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Run `greenfly ...` in this process, in an empty folder: `cli("count", "a.jpg").stdout`."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments) -> Run:
        monkeypatch.setattr(sys, "argv", ["greenfly", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Run(stopped.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def leaves(tmp_path_factory):
    """Rendered leaves, with their aphids' boxes."""
    folder, samples = tmp_path_factory.mktemp("leaves"), []
    for seed in range(40):
        pixels, boxes = render_leaf(width=256, height=192, aphids=3 + seed % 5, length=(20, 30), seed=seed)
        (folder / f"{seed:02}.jpg").write_bytes(encode_jpeg(pixels))
        samples.append(Sample(folder / f"{seed:02}.jpg", 256, 192, boxes))
    return samples


@pytest.fixture
def add_set(tmp_path, leaves):
    def add(name, photos=slice(6), label="aphid", boxes=slice(None)):
        samples = [replace(leaf, boxes=Boxes.of(leaf.boxes.corners[boxes], label)) for leaf in leaves[photos]]
        write_dataset(samples, [label], tmp_path / name, "voc")
        return tmp_path / name

    return add
