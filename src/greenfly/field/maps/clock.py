"""Times of photos and fixes, as seconds since 1970. A time without a zone is never guessed."""

import math
import re
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from greenfly.errors import GreenflyError

_OFFSET = re.compile(r"(?:utc|gmt)?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", re.IGNORECASE)


class NoZoneError(ValueError):
    pass


def zone_named(name: str) -> tzinfo:
    if offset := _OFFSET.fullmatch(name.strip()):
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    try:
        return ZoneInfo("UTC" if name.upper() in ("UTC", "Z") else name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise GreenflyError(
            f"There is no time zone {name!r}. Write one like Europe/Amsterdam, or like +02:00."
        ) from None


def seconds_of(text: str, zone: tzinfo | None) -> float:
    """NaN for a local time that came twice, or never, when the clocks changed."""
    try:
        moment = datetime.fromisoformat(re.sub(" UTC$", "Z", text.strip().upper()))
    except ValueError:
        raise ValueError(f"{text!r:.40} is not a time like 2026-06-04T09:12:40+02:00") from None
    if moment.tzinfo:
        return moment.timestamp()
    if zone is None:
        raise NoZoneError(f"{text} has no time zone. Give the clock's own with --timezone, such as Europe/Amsterdam")
    first, second = (moment.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    return first if first == second else math.nan
