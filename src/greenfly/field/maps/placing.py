"""Giving each sighting a position, or a reason why it has none."""

import math
from datetime import tzinfo
from typing import NamedTuple

import numpy as np

from greenfly.core.boxes import Floats
from greenfly.errors import GreenflyError
from greenfly.field.maps.clock import seconds_of
from greenfly.field.maps.plane import is_position
from greenfly.field.maps.sightings import Sightings
from greenfly.field.maps.track import Track


class Joining(NamedTuple):
    track: Track
    zone: tzinfo | None = None
    start: str | None = None
    """When a video's first frame was taken."""
    clock_offset: float = 0.0
    """Seconds to add to the camera's clock."""
    camera_offset: tuple[float, float] = (0.0, 0.0)
    """Metres from the antenna to the camera: ahead, and to the right."""
    max_gap: float = 10.0


class Placed(NamedTuple):
    lats: Floats
    lons: Floats
    causes: np.ndarray
    """Why each is not on the map, or ""."""


def place(sightings: Sightings, joining: Joining | None) -> Placed:
    """By the track if there is one, and else by the photos' own positions."""
    if joining is None:
        lats, lons = np.array(sightings.lats), np.array(sightings.lons)
        return Placed(lats, lons, np.where(is_position(lats, lons), "", "no position").astype(object))
    times = _times(sightings, joining) + joining.clock_offset
    return Placed(*joining.track.positions(times, joining.max_gap, joining.camera_offset))


def _times(sightings: Sightings, joining: Joining) -> Floats:
    times, name = [], "--start"
    try:
        start = None if joining.start is None else seconds_of(joining.start, joining.zone)
        for name, time in zip(sightings.names, sightings.times, strict=True):  # noqa: B007  (the error names it)
            if isinstance(time, str):
                times.append(seconds_of(time, joining.zone))
            elif time is not None and start is None:
                raise ValueError("its time counts from the start of a video. Give that moment with --start")
            else:
                times.append(math.nan if time is None or start is None else start + time)
    except (ValueError, TypeError) as error:
        raise GreenflyError(f"{name}: {error}.") from None
    return np.array(times)
