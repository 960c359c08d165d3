"""Writing files safely."""

import hashlib
import os
from pathlib import Path

from greenfly.core.errors import GreenflyError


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
