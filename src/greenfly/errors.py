"""The error that is meant for users' eyes."""

import reprlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class GreenflyError(Exception):
    """Bad input. The message names the file, the cause and the way out."""


def validation_cause(error: "ValidationError") -> str:
    """One fault as a clause without a full stop, such as "`mean` should be a valid number, not '5'"."""
    # A misspelt key also makes the right one missing, and is the more useful of the two to hear of.
    fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    field = f"`{'.'.join(map(str, fault['loc']))}`" if fault["loc"] else "it"
    match fault["type"], fault["msg"].split(" should ", 1):
        case "missing", _:
            return f"it lacks {field}"
        case "extra_forbidden" | "unexpected_keyword_argument", _:
            return f"{field} is not a known key"
        case "string_type", _:
            return f"it needs {field} in quotes"
        case "value_error", _:
            cause = str(fault["ctx"]["error"])
        case _, [_, demand]:
            return f"{field} should {demand}, not {reprlib.repr(fault['input'])}"
        case _:
            cause = fault["msg"]
    return f"{field}: {cause}" if fault["loc"] else cause
