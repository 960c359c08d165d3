"""Spray or not, in strips across the picture."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from greenfly.core.boxes import Floats
from greenfly.core.clusters import infesting_label
from greenfly.core.geometry import union_area
from greenfly.core.kinds import APHID, CLUSTER, aphid_labels
from greenfly.core.result import Result
from greenfly.errors import GreenflyError

State = Literal["spray", "off", "unknown"]

MOST_STRIPS = 256
_UNKNOWN: State = "unknown"
_OFF_SHARE = 0.5
_FARTHEST = 20
_USUAL_LIMITS = {"clusters": 0.002, "density": 10.0}


@dataclass(frozen=True)
class Boom:
    strips: int
    by: Literal["clusters", "density"] = "clusters"
    on: float | None = None
    """From this share of a strip under clusters, or this many aphids in it, it is sprayed, until half that."""
    hold: float = 0.1
    """Seconds for which a strip stays on after it was last over that half."""
    expiry: float = 0.5
    """Seconds from a frame until its signal is void."""
    distance: float = 0.0
    """Metres by which the nozzles follow the middle of the picture. Signals then wait for them."""

    def __post_init__(self) -> None:
        sensible = 0 < self.limit < 1e6 and 0 <= self.hold <= 60 and 0.01 <= self.expiry <= 3600
        if not (sensible and 1 <= self.strips <= MOST_STRIPS):
            raise GreenflyError(
                f"A boom has 1 to {MOST_STRIPS} strips, a limit above 0, a hold of at most 60 s, and an expiry from "
                "0.01 to 3,600 s."
            )
        if not 0 <= self.distance <= _FARTHEST:
            raise GreenflyError(f"The nozzles follow the camera by 0 to {_FARTHEST} metres, not by {self.distance}.")

    @property
    def limit(self) -> float:
        return _USUAL_LIMITS[self.by] if self.on is None else self.on

    def check_labels(self, labels: tuple[str, ...]) -> None:
        if (not aphid_labels(labels)) if self.by == "density" else (infesting_label(labels) is None):
            needed = f"`{APHID}`" if self.by == "density" else f"`{APHID}` or `{CLUSTER}`"
            raise GreenflyError(f"The model finds {', '.join(labels)}, and the nozzle needs {needed}. Change --model.")


class Signal(NamedTuple):
    source: str
    frame: int | None
    """None where no frame came."""
    time: float | None
    """Seconds into the source."""
    captured: float
    """Like `expires`, in seconds since 1970 by this computer's clock: when the frame reached greenfly."""
    expires: float
    delay: float
    """Seconds from then to this signal."""
    strips: tuple[State, ...]
    """From left to right."""
    cause: str | None = None
    """Why they are unknown, or "stopped"."""

    def to_record(self) -> dict[str, Any]:
        return {name: round(value, 4) if isinstance(value, float) else value for name, value in self._asdict().items()}


class Nozzles:
    """One source's strips, with their memory."""

    def __init__(self, boom: Boom) -> None:
        self._boom = boom
        self._on_until = np.full(boom.strips, -np.inf)
        self._is_on = np.zeros(boom.strips, bool)

    def unknown(self) -> tuple[State, ...]:
        """What was known is forgotten, so the next answer rests on its own frame alone."""
        self._is_on[:] = False
        return (_UNKNOWN,) * self._boom.strips

    def states(self, result: Result, time: float) -> tuple[State, ...]:
        loads, limit = self._loads(result), self._boom.limit
        is_loaded = loads >= np.where(self._is_on, _OFF_SHARE * limit, limit)
        self._on_until[is_loaded] = time + self._boom.hold
        self._is_on = is_loaded | (self._is_on & (time < self._on_until))
        return tuple("spray" if is_on else "off" for is_on in self._is_on)

    def _loads(self, result: Result) -> Floats:
        edges = np.linspace(0, result.width, self._boom.strips + 1)
        if self._boom.by == "density":
            return np.histogram(result.counted.centres[result.counted.are_aphids, 0], edges)[0].astype(float)
        corners = np.zeros((0, 4)) if result.clusters is None else result.clusters.corners
        parts = (corners.clip((left, 0) * 2, (right, result.height) * 2) for left, right in pairwise(edges))
        return np.array([union_area(part) / (edges[1] * result.height) for part in parts])
