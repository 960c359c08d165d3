"""From a file to text, trees, numbers and names. Whatever is malformed raises one of `MALFORMED`."""

import json
import math
import unicodedata
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml
from defusedxml import ElementTree as GuardedTree
from defusedxml import EntitiesForbidden

from greenfly.io.text import plain_text

MAX_FILE_BYTES = 2**30
MAX_YAML_BYTES = 2**20
MALFORMED = (
    OSError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    RecursionError,
    SyntaxError,
    yaml.YAMLError,
)


def cause_of(error: Exception) -> str:
    """One of `MALFORMED` in a user's words."""
    match error:
        case UnicodeDecodeError():
            return "it is not UTF-8 text; save it as UTF-8"
        case RecursionError():
            return "it is nested too deeply"
        case json.JSONDecodeError() | ElementTree.ParseError():
            return f"it is damaged or cut short: {error}"
        case EntitiesForbidden():
            return "it declares XML entities, which are never expanded"
        case KeyError():
            return f"it lacks {error}"
        case OSError(strerror=str(reason)):
            return reason
        case TypeError() | AttributeError() | IndexError():
            return "a value is missing or of the wrong kind"
    return " ".join(str(error).split())


def read_bytes(file: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    if file.stat().st_size > limit:
        raise ValueError(f"it is larger than the limit of {limit // 2**20:,} MiB")
    return file.read_bytes()


def read_text(file: Path) -> str:
    return read_bytes(file).decode("utf-8-sig")


def read_json(file: Path) -> Any:
    return json.loads(read_bytes(file))


def read_yaml(file: Path) -> Any:
    """Only lists, mappings and text: no tag runs anything, and a class called `no` keeps its name."""
    return yaml.load(read_bytes(file, MAX_YAML_BYTES), yaml.BaseLoader)


def read_xml(file: Path) -> ElementTree.Element:
    data = read_bytes(file).lstrip()
    # Declaring an entity takes a "!". The parser that refuses entities is several times slower.
    root: ElementTree.Element = (GuardedTree if b"!" in data else ElementTree).fromstring(data)
    if root.tag.startswith("{"):
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
    return root


def number(value: Any) -> float:
    try:
        result = float(value)
    except (TypeError, ValueError):
        result = math.nan
    if not math.isfinite(result):
        raise ValueError("a number is missing" if value in (None, "") else f"{value!r:.40} is not a number")
    return result


def stated_size(width: Any, height: Any) -> tuple[float, float] | None:
    """Tools that could not open a photo write nothing, or 0."""
    size = number(width or 0), number(height or 0)
    return size if all(size) else None


def label_name(value: object) -> str:
    """`Aphid` and `aphid ` are one class."""
    if not isinstance(value, str | int) or not (name := " ".join(str(value).split())):
        raise ValueError("a label has no name")
    return plain_text(unicodedata.normalize("NFC", name.lower()))
