"""Windows is simulated: the command is told that it runs there, and gets its wildcards unexpanded."""

import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from greenfly.cli import main


@pytest.fixture
def counted_on_windows(cli, monkeypatch, leaves):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    Path("plot [1]").mkdir()
    for name in ("b.jpg", "a.jpg", "c.png", "plot [1]/d.jpg"):
        shutil.copy(leaves[0].photo, name)

    def count(pattern):
        argv = ["greenfly", "count", "--json", pattern]
        monkeypatch.setattr(main, "sys", SimpleNamespace(**vars(sys) | {"platform": "win32", "argv": argv}))
        run = cli()
        return [Path(json.loads(line)["photo"]).name for line in run.stdout.splitlines()], run.stderr

    return count


@pytest.mark.parametrize(
    ("pattern", "names"), [("*.jpg", ["a.jpg", "b.jpg"]), ("plot [1]/?.jpg", ["d.jpg"]), ("~/*.png", ["c.png"])]
)
def test_wildcards_are_expanded(counted_on_windows, pattern, names):
    assert counted_on_windows(pattern)[0] == names


def test_a_wildcard_that_matches_nothing_is_named(counted_on_windows):
    assert "*.tif: there is no such file" in counted_on_windows("*.tif")[1]
