"""Writing files safely."""

import hashlib
import os
from pathlib import Path

from greenfly.core.errors import GreenflyError

_FORMULA_STARTS = ("=", "+", "-", "@")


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


def plain_text(text: str) -> str:
    r"""Spell out what a terminal would obey or UTF-8 cannot hold: a new line gives `\n`, a stray byte `\xff`."""
    return text if text.isprintable() else "".join(map(_spelled_out, text))


def _spelled_out(character: str) -> str:
    code = ord(character)
    if 0xDC80 <= code <= 0xDCFF:  # how Python holds a byte of a file name that is not UTF-8
        return f"\\x{code - 0xDC00:02x}"
    if code < 0x20 or 0x7F <= code < 0xA0 or 0xD800 <= code <= 0xDFFF or code in (0x2028, 0x2029):
        return character.encode("unicode_escape").decode()
    return character


def spreadsheet_text(text: str) -> str:
    """A user's text as a one-line cell, with an apostrophe in front where a spreadsheet would run it as a formula."""
    text = plain_text(text)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def unguarded_text(cell: str) -> str:
    """Undo `spreadsheet_text`."""
    return cell[1:] if cell.startswith("'") and spreadsheet_text(cell[1:]) == cell else cell
