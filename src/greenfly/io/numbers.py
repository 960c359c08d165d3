"""Numbers as people and programs write them, with a decimal point or comma, and marks between thousands."""

import math
import re
from collections.abc import Mapping
from typing import Any

_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "\u2013", "\u2014", "?", "missing")
_BY_DECIMAL_MARK = {
    mark: re.compile(rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+|\d*)(?:[{mark}]\d*)?(?:e[+-]?\d\d?)?")
    for mark, other in (".,", ",.")
}
_LARGEST = 1e9
_DECIMAL_OR_THOUSANDS = re.compile(r"\s*[+-]?[1-9]\d{0,2},\d{3}\s*")


def parse_number(value: Any) -> float:
    """Like `parse_optional_number`, for a value that must be there."""
    if (number := parse_optional_number(value)) is None:
        raise ValueError("a number is missing" if value in (None, "") else f"{value!r:.40} is not a number")
    return number


def parse_optional_number(value: Any) -> float | None:
    """A finite number that a program wrote; None for "", NA and the like.

    40,500 is taken to have a decimal comma. Where it might not, use `NumberReader` or `parse_number_column`.
    """
    if value in (None, ""):
        return None
    try:
        if math.isfinite(number := float(value.replace(",", ".") if isinstance(value, str) else value)):
            return number
    except (TypeError, ValueError):
        pass
    if not (readings := _readings(str(value), _LARGEST)):
        raise ValueError(f"{value!r:.40} is not a number")
    return readings.get(",", readings.get("."))


def parse_number_column(cells: Mapping[int, str], under_1000: bool = False) -> dict[int, float | None]:
    """By line; None for an empty cell. Raises ValueError, naming the line.

    1,234 is refused unless the column shows which mark is its decimal one, or its values are known to be `under_1000`.
    """
    readings = {text: _readings(text, 1000 if under_1000 else _LARGEST) for text in set(cells.values())}
    marks = list(_BY_DECIMAL_MARK)
    for line, text in cells.items():
        if not (left := [mark for mark in marks if mark in readings[text]]):
            cause = "has another decimal mark than the rest" if readings[text] else "is not a number"
            raise ValueError(f"line {line}: {text!r:.40} {cause}. Correct it, or leave the cell empty")
        marks = left
    for line, text in cells.items():
        if len(values := {readings[text][mark] for mark in marks}) > 1:
            either = " or ".join(sorted(f"{value:g}" for value in values))
            raise ValueError(f"line {line}: {text} could be {either}. Write it without marks between thousands")
    return {line: readings[text][marks[0]] for line, text in cells.items()}


class NumberReader:
    """`parse_number` for all numbers of one file, where only the others can tell what 1,020 means."""

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._groups_thousands = False

    def __call__(self, value: Any) -> float:
        if isinstance(value, str):
            self._texts.append(value)
            if self._groups_thousands:
                return parse_number(value.replace(",", ""))
        return parse_number(value)

    def must_read_again(self) -> bool:
        """Ask after the last number: whether commas proved to mark thousands. Raises ValueError if nothing tells."""
        unclear = next((text.strip() for text in self._texts if _DECIMAL_OR_THOUSANDS.fullmatch(text)), None)
        if unclear is None:
            return False
        marks = {mark for text in self._texts if len(readings := _readings(text, _LARGEST)) == 1 for mark in readings}
        if len(marks) != 1:
            raise ValueError(
                f"{unclear} could be {parse_number(unclear):g} or {unclear.replace(',', '')}. "
                "Write numbers with a decimal point, and without marks between thousands"
            )
        self._groups_thousands = marks == {"."}
        return self._groups_thousands


def _readings(text: str, limit: float) -> dict[str, float | None]:
    """The value under each decimal mark that is possible."""
    plain = " ".join(text.lower().split()).replace("\u2212", "-").replace("\u2019", "'").removeprefix("'")
    if plain in _MISSING:
        return dict.fromkeys(_BY_DECIMAL_MARK)
    readings: dict[str, float | None] = {}
    for mark, pattern in _BY_DECIMAL_MARK.items():
        if len(plain) < 40 and pattern.fullmatch(plain) and re.match(r"[^e]*\d", plain):
            value = float(re.sub(rf"[^\de+\-{mark}]", "", plain).replace(",", "."))
            if abs(value) < limit:
                readings[mark] = value
    return readings
