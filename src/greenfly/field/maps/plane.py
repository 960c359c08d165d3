"""A field as a flat sheet. Its axes follow latitude and longitude, so that a grid on it is one that terminals know."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from greenfly.core.boxes import Floats

_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669438  # WGS 84


def is_position(lats: Floats, lons: Floats) -> NDArray[np.bool_]:
    """A receiver without a fix writes 0, 0."""
    return np.asarray((np.abs(lats) < 89) & (np.abs(lons) <= 180) & ((lats != 0) | (lons != 0)))


class Plane(NamedTuple):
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
