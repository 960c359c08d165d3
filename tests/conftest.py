import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from greenfly.cli.main import main  # importing greenfly also turns OpenVINO's usage reports off, for every test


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
