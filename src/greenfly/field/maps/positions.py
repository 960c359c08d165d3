"""Giving each sighting a position, its own or one from a receiver's track, or a reason why it has none."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from numpy.typing import NDArray

from greenfly.core.boxes import Floats
from greenfly.errors import GreenflyError
from greenfly.field.maps.degrees import plain_minus
from greenfly.field.maps.sightings import Sightings, VideoTime
from greenfly.field.maps.videos import recorded_start
from greenfly.io.dates import parse_moment
from greenfly.io.documents import reading

_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669438  # WGS 84
_HEADING_METRES = 1.0  # A heading is taken over at least this much travel, since a receiver at rest wanders.
_OFFSET = re.compile(r"(?:utc|gmt)?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", re.IGNORECASE)


class Plane(NamedTuple):
    """A local flat projection. Its axes follow latitude and longitude, as the grids of sprayer terminals do."""

    lat: float
    lon: float

    @classmethod
    def around(cls, lats: Floats, lons: Floats) -> "Plane":
        """At the middle values, which a few stray fixes do not move."""
        return cls(*(float(np.quantile(values, 0.5, method="lower")) for values in (lats, lons)))

    @property
    def metres_per_degree(self) -> tuple[float, float]:
        """East and north."""
        squash = 1 - _ECCENTRICITY_SQUARED * math.sin(math.radians(self.lat)) ** 2
        across = math.radians(_RADIUS / math.sqrt(squash))
        return across * math.cos(math.radians(self.lat)), across * (1 - _ECCENTRICITY_SQUARED) / squash

    def metres(self, lats: Floats, lons: Floats) -> Floats:
        """(N, 2) east and north."""
        return np.column_stack([(lons - self.lon + 180) % 360 - 180, lats - self.lat]) * self.metres_per_degree

    def degrees(self, metres: Floats) -> tuple[Floats, Floats]:
        """Latitudes and longitudes."""
        lons, lats = (metres / self.metres_per_degree + (self.lon, self.lat)).T
        return lats, lons


@dataclass(frozen=True, eq=False)
class Track:
    """A receiver's fixes, in order of time."""

    times: Floats
    lats: Floats
    lons: Floats
    segments: Floats
    """The receiver was off between two of them."""
    notes: list[str]

    def positions(
        self, times: Floats, max_gap: float, offset: tuple[float, float]
    ) -> tuple[Floats, Floats, np.ndarray]:
        """Latitudes and longitudes, and why each has none, or "". `offset` is metres ahead and to the right."""
        plane = Plane.around(self.lats, self.lons)
        fixes = plane.metres(self.lats, self.lons)
        after = np.searchsorted(self.times, times).clip(1, len(self.times) - 1)
        is_gap = (np.diff(self.times) > max_gap) | (np.diff(self.segments) != 0)
        causes = np.full(len(times), "", object)
        causes[is_gap[after - 1] & ~np.isin(times, self.times)] = "in a gap of the track"
        causes[(times < self.times[0]) | (times > self.times[-1])] = "outside the track's times"
        causes[np.isnan(times)] = "no time, or none that is sure"
        places = np.column_stack([np.interp(times, self.times, axis) for axis in fixes.T])
        if any(offset):
            ahead = self._headings(fixes, np.where(causes == "", times, self.times[0]))
            places += offset[0] * ahead + offset[1] * ahead[:, ::-1] * (1, -1)
            causes[(causes == "") & np.isnan(ahead[:, 0])] = "no heading, as the track never moves"
        return (*plane.degrees(places), causes)

    def _headings(self, fixes: Floats, times: Floats) -> Floats:
        """Unit vectors. A machine that stands keeps the heading that it came with."""
        kept, (x, y) = [0], fixes[0]
        for index, (east, north) in enumerate(fixes.tolist()):
            if (east - x) ** 2 + (north - y) ** 2 >= _HEADING_METRES**2:
                kept.append(index)
                x, y = east, north
        if len(kept) < 2:
            return np.full((len(times), 2), np.nan)
        steps = np.diff(fixes[kept], axis=0)
        # A step's heading holds from the last fix before its end, which is when the machine moved on.
        step = (np.searchsorted(self.times[np.subtract(kept[1:], 1)], times, side="right") - 1).clip(min=0)
        headings: Floats = (steps / np.linalg.norm(steps, axis=1, keepdims=True))[step]
        return headings


class TrackJoin(NamedTuple):
    """How the camera's times and place relate to a track."""

    track: Track
    zone: tzinfo | None = None
    start: str | None = None
    """When a video's first frame was taken, in place of what the video says."""
    clock_offset: float = 0.0
    """Seconds to add to the camera's clock."""
    camera_offset: tuple[float, float] = (0.0, 0.0)
    """Metres from the antenna to the camera: ahead, and to the right."""
    max_gap: float = 10.0

    def start_of(self, video: str) -> float:
        """In seconds since 1970, by the camera's clock."""
        if self.start is not None:
            with reading("--start"):
                return epoch_seconds(self.start, self.zone)
        if (moment := recorded_start(Path(video))) is None:
            raise GreenflyError(f"{video}: nothing says when this video began. Give that moment with --start.")
        return moment.timestamp()

    def mismatch(self, first: float) -> str:
        return (
            f"The track runs from {_utc(self.track.times[0])} to {_utc(self.track.times[-1])}, but the pictures "
            f"begin at {_utc(first)}. Is it their track? If the camera's clock is off, give --start or --clock-offset."
        )


def _utc(seconds: float) -> str:
    return f"{np.datetime64(int(seconds), 's')}Z"


class Placed(NamedTuple):
    lats: Floats
    lons: Floats
    causes: np.ndarray
    """Why each is not on the map, or ""."""


def place(sightings: Sightings, join: TrackJoin | None) -> Placed:
    """By the track if there is one, and else by the photos' own positions."""
    if join is None:
        lats, lons = np.array(sightings.lats), np.array(sightings.lons)
        return Placed(lats, lons, np.where(is_position(lats, lons), "", "no position").astype(object))
    sightings.notes += join.track.notes
    times = _times(sightings, join) + join.clock_offset
    known = times[np.isfinite(times)]
    if len(known) and not ((known >= join.track.times[0]) & (known <= join.track.times[-1])).any():
        raise GreenflyError(join.mismatch(known.min()))
    return Placed(*join.track.positions(times, join.max_gap, join.camera_offset))


def _times(sightings: Sightings, join: TrackJoin) -> Floats:
    """The frames of videos get their days too."""
    starts = {video: join.start_of(video) for video in {t.video for t in sightings.times if isinstance(t, VideoTime)}}
    if join.start is None:
        sightings.notes += [
            f"{video} began at {_utc(start)}, by its camera's clock. Each second that this is off moves the map by a "
            "second's travel; --start sets it."
            for video, start in sorted(starts.items())
        ]
    elif len(starts) > 1:
        sightings.notes.append(f"All {len(starts)} videos are taken to begin at --start. If not, map each on its own.")
    days = {video: datetime.fromtimestamp(start, UTC).date() for video, start in starts.items() if start > 0}
    times = np.full(len(sightings.times), math.nan)
    for index, time in enumerate(sightings.times):
        if isinstance(time, VideoTime):
            times[index], sightings.days[index] = starts[time.video] + time.seconds, days.get(time.video)
        elif time is not None:
            try:
                times[index] = epoch_seconds(time, join.zone)
            except (ValueError, TypeError) as error:
                raise GreenflyError(f"{sightings.names[index]}: {error}.") from None
    return times


def zone_named(name: str) -> tzinfo:
    if offset := _OFFSET.fullmatch(plain_minus(name).strip()):
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    try:
        return ZoneInfo("UTC" if name.upper() in ("UTC", "Z") else name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise GreenflyError(
            f"There is no time zone {name!r}. Write one like Europe/Amsterdam, or like +02:00."
        ) from None


def epoch_seconds(text: str, zone: tzinfo | None) -> float:
    """A zone is never guessed. NaN for a local time that came twice, or never, when the clocks changed."""
    moment = parse_moment(plain_minus(text))
    if moment.tzinfo:
        return moment.timestamp()
    if zone is None:
        raise ValueError(f"{text} has no time zone. Give the clock's own with --timezone, such as Europe/Amsterdam")
    first, second = (moment.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    return first if first == second else math.nan


def is_position(lats: Floats, lons: Floats) -> NDArray[np.bool_]:
    """A receiver without a fix writes 0, 0."""
    return np.asarray((np.abs(lats) < 89) & (np.abs(lons) <= 180) & ((lats != 0) | (lons != 0)))
