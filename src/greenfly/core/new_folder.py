"""Output folders that appear whole or not at all, and never replace anything."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from greenfly.core.errors import GreenflyError
from greenfly.core.files import cannot_write


def check_new_or_empty(out: Path) -> None:
    try:
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise GreenflyError(f"{out}: it exists already, and is never overwritten. Choose a new folder.")
    except OSError as error:
        raise cannot_write(out, error) from error


@contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """Give a hidden folder to fill, which takes the place of `out` once it is whole. `out` must be new or empty."""
    check_new_or_empty(out)
    target = out.resolve()
    staging = target.parent / f".{os.urandom(8).hex()}.partial"
    try:
        staging.mkdir(parents=True)
        yield staging
        if target.exists():
            target.rmdir()
        staging.rename(target)
    except OSError as error:
        raise cannot_write(out, error) from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
