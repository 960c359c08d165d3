"""Writing files safely."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from greenfly.errors import GreenflyError


def write_atomically(path: Path, data: bytes) -> None:
    """Write `data`, making folders as needed. However the process ends, `path` is either whole or as it was."""
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(data)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path, error) from error


def file_digest(path: Path) -> str:
    """The SHA-256 of its content; empty if it cannot be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def cannot_write(path: Path, error: OSError) -> GreenflyError:
    return GreenflyError(f"{path}: cannot be written ({error.strerror}). Choose another place.")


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
