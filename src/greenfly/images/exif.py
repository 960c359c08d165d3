"""How a photo was held, when and where. Cameras and editors write broken EXIF; whatever is broken counts as absent."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from greenfly.core.result import Position

_MOMENT = re.compile(r"(\d{4})[:/-](\d\d)[:/-](\d\d)[ T](\d\d):(\d\d):(\d\d)")
_OFFSET = re.compile(r"[+-](0\d|1[0-4]):[0-5]\d")


def read_orientation(image: Image.Image) -> int:
    """1 to 8, where 1 is upright."""
    value = _tags(image).get(Base.Orientation, 1)
    return int(value) if value in range(1, 9) else 1


def read_taken(image: Image.Image) -> str | None:
    """ISO 8601, with an offset only where the photo gives one. The plain DateTime tag is the last edit, so unused."""
    tags = _tags(image, IFD.Exif)
    for moment_tag, offset_tag in (
        (Base.DateTimeOriginal, Base.OffsetTimeOriginal),
        (Base.DateTimeDigitized, Base.OffsetTimeDigitized),
    ):
        if parts := _MOMENT.match(_text(tags.get(moment_tag))):
            with suppress(ValueError):  # A camera whose clock was never set writes zeros.
                moment = datetime.fromisoformat("{}-{}-{}T{}:{}:{}".format(*parts.groups()))
                offset = _OFFSET.fullmatch(_text(tags.get(offset_tag)))
                return moment.isoformat() + (offset[0] if offset else "")
    return None


def read_position(image: Image.Image) -> Position | None:
    """None without a fix, which phones write as a void status, as 0/0 or as 0 N, 0 E."""
    tags = _tags(image, IFD.GPSInfo)
    if _text(tags.get(GPS.GPSStatus)) == "V":
        return None
    try:
        lat = {"N": 1, "S": -1}[_text(tags[GPS.GPSLatitudeRef])[:1].upper()] * _degrees(tags[GPS.GPSLatitude])
        lon = {"E": 1, "W": -1}[_text(tags[GPS.GPSLongitudeRef])[:1].upper()] * _degrees(tags[GPS.GPSLongitude])
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        return None
    # Pillow reads 0/0 as NaN, which fails both comparisons.
    return Position(lat, lon) if abs(lat) <= 90 and abs(lon) <= 180 and (lat or lon) else None


def _degrees(parts: tuple[float, ...] | float) -> float:
    """From degrees, minutes and seconds, rounded to a millimetre."""
    listed = parts if isinstance(parts, tuple) else (parts,)
    return round(sum(abs(float(part)) / 60**place for place, part in enumerate(listed)), 8)


def _text(value: object) -> str:
    return (value.decode("latin-1") if isinstance(value, bytes) else str(value)).strip("\0 ")


def _tags(image: Image.Image, directory: IFD | None = None) -> Mapping[int, Any]:
    with suppress(Exception):  # Pillow's parser has no one error for a broken block.
        # The base class's method, because that of PNG decodes the whole picture in search of EXIF.
        exif = Image.Image.getexif(image)
        return exif.get_ifd(directory) if directory else {Base.Orientation: exif.get(Base.Orientation)}
    return {}
