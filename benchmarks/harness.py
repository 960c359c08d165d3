"""What several benchmarks share: a choice of parts to run, and a server to time."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE
from typing import NamedTuple

import httpx2
import psutil


class Served(NamedTuple):
    address: str
    client: httpx2.Client
    process: psutil.Process


def run_parts(description: str, folder_help: str, parts: dict[str, Callable[[Path, Path], None]]) -> None:
    """Each part that the command names, or all, gets the command's folder and an empty one of its own."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help=folder_help)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](arguments.folder, Path(scratch))


@contextmanager
def served(store: Path) -> Iterator[Served]:
    command = [sys.executable, "-m", "greenfly", "serve", "--port", "0", "--store", store]
    with psutil.Popen(command, stdout=PIPE, text=True) as process:
        try:
            address = process.stdout.readline().split()[1]
            yield Served(address, httpx2.Client(base_url=address, timeout=60, trust_env=False), process)
        finally:
            process.terminate()
