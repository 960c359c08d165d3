"""Latitudes and longitudes as receivers, loggers and spreadsheets write them."""

import math
import re
from typing import NamedTuple

from greenfly.io.numbers import parse_optional_number

_NUMBER = r"\d{1,5}(?:[.,]\d*)?"
_MARKS = "\\s°º˚:'\"\u2032\u2033\u2019\u201d"
_ANGLE = re.compile(
    rf"'?([a-z]*)\s*([+-]?)({_NUMBER})(?:[{_MARKS}]+({_NUMBER})(?:[{_MARKS}]+({_NUMBER}))?)?[{_MARKS}]*([a-z]*)"
)
_LONGEST = 60


class Axis(NamedTuple):
    positive: str
    negative: str

    def sign_of(self, word: str) -> int | None:
        """Of a hemisphere's name or first letter."""
        word = word.strip().lower()
        return next((sign for sign, name in zip((1, -1), self, strict=True) if word in (name, name[0])), None)


LATITUDE, LONGITUDE = Axis("north", "south"), Axis("east", "west")


def plain_minus(text: str) -> str:
    return text.replace("\u2212", "-").replace("\u2013", "-")


def parse_degrees(text: str, axis: Axis, hemisphere: str = "") -> float:
    """From -4.21, 4.21 W or 4°12'36"W, and NaN for an empty cell. `hemisphere` is one that is written elsewhere."""
    if len(text) < _LONGEST and (found := _ANGLE.fullmatch(plain_minus(text).strip().lower())):
        before, minus, *parts, after = found.groups("")
        size = sum(float(part.replace(",", ".")) / 60**place for place, part in enumerate(parts) if part)
    elif (number := parse_optional_number(text)) is None:
        return math.nan
    else:
        before, minus, size, after = "", "-" * (number < 0), abs(number), ""
    word = before or after or hemisphere.strip() or axis.positive
    if (sign := axis.sign_of(word)) is None:
        raise ValueError(f"{word!r:.40} is neither {axis.positive} nor {axis.negative}. Write one of those")
    return -size if minus == "-" else sign * size


def from_nmea(packed: float) -> float:
    """NMEA writes 4° 12.6' as 412.6."""
    degrees, minutes = divmod(abs(packed), 100)
    return math.copysign(degrees + minutes / 60, packed) if minutes < 60 else math.nan
