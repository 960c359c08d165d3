"""Reading a receiver's track from GPX, NMEA or CSV, without the fixes that are missing, damaged or astray."""

import math
import operator
import re
from collections.abc import Callable, Collection, Iterator
from datetime import UTC, datetime, tzinfo
from functools import partial, reduce
from pathlib import Path

import numpy as np

from greenfly.errors import GreenflyError
from greenfly.field.maps.degrees import LATITUDE, LONGITUDE, from_nmea, parse_degrees
from greenfly.field.maps.jumps import find_jumps
from greenfly.field.maps.positions import Plane, Track, epoch_seconds, is_position
from greenfly.io.documents import read_xml, reading
from greenfly.io.numbers import parse_number
from greenfly.io.tables import stream_table

Fix = tuple[float, float, float, int]
"""Seconds since 1970, latitude, longitude and segment."""
Entries = Iterator[tuple[str, Callable[[], Fix]]]
"""Where each fix is written, and how to read it."""

_COLUMN_NAMES = (
    ("time", "timestamp", "datetime", "date time", "time stamp", "utc", "unix", "epoch"),
    ("lat", "latitude"),
    ("lon", "lng", "long", "longitude"),
)
_IDLE_WORDS = re.compile(r"gps|gnss|field|deg|degrees|dd|utc|unix|epoch|[mun]?s|[new]")
_HEMISPHERE_NAMES = tuple(
    re.compile(rf"(?:{axis} ?)?{pair}(?: ind\w*)?|{axis} ?(?:dir|hem|ref|ind|card|sign)\w*")
    for axis, pair in (
        ("lat(?:itude)?", "n(?:orth)? ?s(?:outh)?"),
        ("(?:lng|lon|long|longitude)", "e(?:ast)? ?w(?:est)?"),
    )
)
_EPOCH = re.compile(r"[1-4]\d{9}((?:\d{3}){0,3})(?:[.,]\d*)?")  # In seconds, or down to nanoseconds.
_SENTENCE = re.compile(rb"\$([A-Z]{2}(?:RMC|GGA|ZDA),[\w,.+-]{0,150})(?:\*([0-9A-Fa-f]{2}))?")
_MOST_DAMAGED = 0.05
_MAX_BYTES = 2**30
_DAY = 86_400


def read_track(file: Path, zone: tzinfo | None) -> Track:
    read, damaged = [], []
    with reading(file):
        for where, fix in _entries(file, zone):
            try:
                read.append(fix())
            except ValueError as error:
                damaged.append(f"{where}: {error}")
        # A logger that loses power spoils a line. More than a few are written in some way that is not understood.
        if len(damaged) > max(_MOST_DAMAGED * len(read), len(read) > 2):
            raise ValueError(damaged[0])
    fixes = np.array(read, float).reshape(-1, 4)
    fixes = fixes[np.isfinite(fixes[:, 0]) & is_position(fixes[:, 1], fixes[:, 2])]
    times, lats, lons, segments = fixes[np.unique(fixes[:, 0], return_index=True)[1]].T
    if len(times) < 2:
        raise GreenflyError(
            f"{file}: it has no two fixes with a time and a position in degrees. Is it a recorded track?"
        )
    kept, shifts = find_jumps(times, Plane.around(lats, lons).metres(lats, lons))
    if kept.sum() < 2:
        raise GreenflyError(f"{file}: its fixes lie too far apart for their times. Are both columns right?")
    remarks = (
        (len(damaged), f"Fixes that cannot be read, and were left out: {len(damaged):,} ({''.join(damaged[:1])})."),
        ((~kept).sum(), f"Fixes that jump off the track, and were left out: {(~kept).sum():,}."),
        (
            shifts.sum(),
            f"Times that the track jumps and stays away: {shifts.sum():,}. Check the map against the field.",
        ),
    )
    notes = [note for count, note in remarks if count]
    return Track(times[kept], lats[kept], lons[kept], (segments + np.cumsum(shifts))[kept], notes)


def _entries(file: Path, zone: tzinfo | None) -> Entries:
    """Loggers call NMEA .txt, .log, .ubx or anything else, so the content decides."""
    with file.open("rb") as stored:
        head = stored.read(2**16)
    if file.suffix.lower() == ".gpx" or b"<gpx" in head:
        return _gpx_entries(file)
    return _nmea_entries(file) if _SENTENCE.search(head) else _table_entries(file, zone)


def _gpx_entries(file: Path) -> Entries:
    def fix(time: str, lat: str, lon: str, segment: int) -> Fix:
        seconds = epoch_seconds(time, UTC) if time else math.nan  # GPX times are UTC, by its standard.
        return seconds, parse_degrees(lat, LATITUDE), parse_degrees(lon, LONGITUDE), segment

    for segment, points in enumerate(read_xml(file).iter("trkseg")):
        for number, point in enumerate(points.iter("trkpt"), 1):
            if point.findtext("fix") != "none":
                texts = point.findtext("time", "").strip(), point.get("lat", ""), point.get("lon", "")
                yield f"segment {segment + 1}, point {number}", partial(fix, *texts, segment)


def _nmea_entries(file: Path) -> Entries:
    """Positions are in RMC and GGA sentences. The latter have no date, so they take that of an RMC or a ZDA."""
    if file.stat().st_size > _MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {_MAX_BYTES // 2**20:,} MiB")
    found = _SENTENCE.findall(file.read_bytes())
    is_checked = any(checksum for _, checksum in found)
    sentences = [
        body.decode()
        for body, checksum in found
        if not is_checked or (checksum and int(checksum, 16) == reduce(operator.xor, body))
    ]
    latest = next(filter(None, map(_nmea_moment, sentences)), None)
    if latest is None:
        raise ValueError("none of its sentences gives a date. Have the receiver log RMC or ZDA too")

    def fix(near: float, clock: str, lat: str, north: str, lon: str, east: str) -> Fix:
        seconds = near + (_nmea_clock(clock) - near + _DAY / 2) % _DAY - _DAY / 2
        lat_lon = parse_degrees(lat, LATITUDE, north), parse_degrees(lon, LONGITUDE, east)
        return round(seconds, 3), from_nmea(lat_lon[0]), from_nmea(lat_lon[1]), 0

    for sentence in sentences:
        latest = _nmea_moment(sentence) or latest
        kind, clock, *rest = sentence[2:].split(",") + [""] * 12
        # Left out: no fix, and positions that are reckoned, typed in or simulated.
        if kind == "RMC" and rest[0] == "A" and rest[10] not in ("N", "E", "M", "S"):
            yield f"${sentence:.20}", partial(fix, latest, clock, *rest[1:5])
        elif kind == "GGA" and rest[4] not in ("", "0", "6", "7", "8"):
            yield f"${sentence:.20}", partial(fix, latest, clock, *rest[:4])


def _nmea_moment(sentence: str) -> float | None:
    kind, clock, *rest = sentence[2:].split(",") + [""] * 12
    try:
        if kind == "RMC" and rest[0] == "A":
            day, month, year = int(rest[7][:2]), int(rest[7][2:4]), 2000 + int(rest[7][4:])
        elif kind == "ZDA":
            day, month, year = map(int, rest[:3])
        else:
            return None
        return datetime(year, month, day, tzinfo=UTC).timestamp() + _nmea_clock(clock)
    except (ValueError, OverflowError):
        return None


def _nmea_clock(text: str) -> float:
    return 3600 * int(text[:2]) + 60 * int(text[2:4]) + parse_number(text[4:])


def _words(column: str) -> list[str]:
    return re.findall(r"[a-z]+", column)


def _places(columns: Collection[str]) -> list[int | None]:
    """Of the time, the latitude and the longitude. A plain name goes before one like `gps_time_ms`."""
    names = [_words(column.partition("(")[0].partition("[")[0]) for column in columns]
    plain = [" ".join(words) for words in names]
    bare = [
        ""
        if any(name.fullmatch(whole) for name in _HEMISPHERE_NAMES)
        else " ".join(w for w in words if not _IDLE_WORDS.fullmatch(w))
        for whole, words in zip(plain, names, strict=True)
    ]
    return [
        next((among.index(name) for among in (plain, bare) for name in wanted if name in among), None)
        for wanted in _COLUMN_NAMES
    ]


def _table_entries(file: Path, zone: tzinfo | None) -> Entries:
    table = stream_table(file, lambda columns: None not in _places(columns))
    if table is None:
        raise ValueError("no row names the columns `time`, `lat` and `lon`. Add such a header, or give GPX or NMEA")
    columns, rows = table
    when, *where = (place or 0 for place in _places(columns))
    names = [" ".join(_words(column)) for column in columns]
    day = next((at for at, name in enumerate(names) if name in ("date", "utc date", "date utc", "gps date")), None)
    zone = UTC if re.search(r"utc(?! ?[+-])", columns[when]) else zone
    sides = [next((at for at, name in enumerate(names) if like.fullmatch(name)), None) for like in _HEMISPHERE_NAMES]
    # As in `Longitude (°W)`.
    titled = [
        own[0] if len(own := [word for word in _words(columns[at]) if axis.sign_of(word)]) == 1 else ""
        for at, axis in zip(where, (LATITUDE, LONGITUDE), strict=True)
    ]

    def fix(row: list[str]) -> Fix:
        time = row[when].strip()
        if epoch := _EPOCH.fullmatch(time):
            seconds = parse_number(time) / 10 ** len(epoch[1])
        elif time:
            is_clock = day is not None and re.match(r"\d\d?:", time)
            seconds = epoch_seconds(f"{row[day or 0].strip()} {time}" if is_clock else time, zone)
        else:
            seconds = math.nan
        north, east = (title if at is None else row[at] for at, title in zip(sides, titled, strict=True))
        if sides == [None, None] and where[1] == where[0] + 2 and LATITUDE.sign_of(row[where[0] + 1]):
            north, east = row[where[0] + 1], "".join(row[where[1] + 1 :][:1])  # As in NMEA, whatever their names.
        lat, lon = parse_degrees(row[where[0]], LATITUDE, north), parse_degrees(row[where[1]], LONGITUDE, east)
        if north and re.match(r"\s*(\d{4}|[1-9]\d\d)[.,]", row[where[0]]):
            lat, lon = from_nmea(lat), from_nmea(lon)
        return seconds, lat, lon, 0

    for line, row in rows:
        yield f"line {line}", partial(fix, row)
