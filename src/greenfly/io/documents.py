"""Reading users' text, JSON, YAML and XML files. Whatever is malformed raises one of `MALFORMED`.

Each library is imported where it is used, since counting loads this module and needs none of them.
"""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from greenfly.errors import GreenflyError

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

MALFORMED = (OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError, SyntaxError)

_MAX_BYTES = 2**30
_MAX_YAML_BYTES = 2**20
_NOT_TEXT = "it is not text in a known encoding; save it as UTF-8"


def read_text(file: Path, limit: int = _MAX_BYTES) -> str:
    """UTF-8, or the UTF-16 and Windows-1252 that Excel and loggers write."""
    from charset_normalizer import from_bytes

    if file.stat().st_size > limit:
        raise ValueError(f"it is larger than the limit of {limit // 2**20:,} MiB")
    # Judging which reading looks most like prose garbles short tables, so it is given nothing to judge.
    match = from_bytes(
        file.read_bytes(),
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise ValueError(_NOT_TEXT)
    return str(match)


def read_json(file: Path) -> Any:
    return json.loads(read_text(file))


def read_yaml(file: Path) -> Any:
    """Only lists, mappings and text: no tag runs anything, and a class called `no` keeps its name."""
    import yaml

    try:
        return yaml.load(read_text(file, _MAX_YAML_BYTES), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from error


def read_xml(file: Path) -> "Element":
    """The root element, with the tags stripped of their namespaces."""
    from defusedxml import ElementTree, EntitiesForbidden

    try:
        root: Element = ElementTree.fromstring(read_text(file).lstrip())
    except EntitiesForbidden as error:
        raise ValueError("it declares XML entities, which are never expanded") from error
    if root.tag.startswith("{"):
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
    return root


@contextmanager
def reading(file: Path | str, advice: str = "") -> Iterator[None]:
    """Turn whatever is malformed into an error that names `file`. `advice` is for causes that give no way out."""
    try:
        yield
    except MALFORMED as error:
        cause = f"it cannot be read ({cause_of(error)}). {advice}" if advice else f"{cause_of(error)}."
        raise GreenflyError(f"{file}: {cause}") from error


def cause_of(error: Exception) -> str:
    """One of `MALFORMED` in a user's words."""
    match error:
        case UnicodeDecodeError():
            return _NOT_TEXT
        case RecursionError():
            return "it is nested too deeply"
        case json.JSONDecodeError() | SyntaxError():  # the XML parser raises the latter
            return f"it is damaged or cut short: {error}"
        case KeyError():
            return f"it lacks {error}"
        case OSError(strerror=str(reason)):
            return reason
        case TypeError() | AttributeError() | IndexError():
            return "a value is missing or of the wrong kind"
    return " ".join(str(error).split())
