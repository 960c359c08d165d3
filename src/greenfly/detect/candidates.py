"""What lessons choose from: the small network's proposals and plain spots, verified, each with its look as a vector."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.core.geometry import overlaps
from greenfly.core.kinds import BACKGROUND
from greenfly.core.model import Model, bundled_part
from greenfly.core.ranges import WEAKEST_CANDIDATE
from greenfly.detect.runtime import Device
from greenfly.detect.spots import Spot, find_spots, to_lab
from greenfly.detect.verifier import WINDOW, Verifier, Window, windows_around
from greenfly.detect.view import PhotoView

DEEP = 768
"""So many numbers of a look come from the encoder. Then follow its contrast in CIELAB, and the log of its length."""

POSES = 4
SAME_THING = 0.5
"""The IoU above which two boxes mean one thing."""

# Lessons must see a candidate to name it, so they have windows for all, and fewer for where little is expected.
_WINDOWS_FOR_STRONG, _WINDOWS_FOR_WEAK, _WINDOWS_FOR_SPOTS, _MOST_SPOTS = 3_000, 150, 80, 1_000
_PLACES = np.array([(0, 0), (35, -18), (-24, -35), (-31, 25)])  # Each in another part of a patch.
_CELLS = 11
_BODY, _SURROUND = 0.2, 0.7  # Standard deviations, in sides of the box.


@dataclass(frozen=True)
class Search:
    """Where to look besides among the usual candidates."""

    weak: bool = False
    """Among the small network's weakest proposals."""
    spots: tuple[Spot, ...] = ()

    @classmethod
    def for_examples(cls, marks: NDArray[np.str_], proposed: Floats, spots: Floats) -> "Search":
        """Only what the examples show to be needed, as each costs time on every photo."""
        wanted = [marks == label for label in dict.fromkeys(marks.tolist()) if label not in ("", BACKGROUND)]
        typical = [np.median(spots[own], axis=0).tolist() for own in wanted if (proposed[own] < 0.05).mean() > 0.3]
        weak = any(proposed[own].min() < 0.3 for own in wanted)
        return cls(weak, tuple(Spot(length, tuple(contrast)) for length, *contrast in typical))


class Described(NamedTuple):
    found: Boxes
    looks: Floats

    @classmethod
    def join(cls, parts: Iterable["Described"]) -> "Described":
        listed = list(parts)
        looks = np.vstack([np.empty((0, DEEP + 4), np.float32), *(part.looks for part in listed)])
        return cls(Boxes.join(part.found for part in listed), looks)

    def only(self, which: np.ndarray) -> "Described":
        return Described(self.found[which], self.looks[which])


class Describer:
    def __init__(self, model: Model, device: Device) -> None:
        self._encoder, self._device = device.load(model.encoder or bundled_part("encoder")), device
        self.verifier = Verifier(model, device) if model.verifier else None

    def candidates(self, view: PhotoView, proposals: Boxes, search: Search, sample: int | None) -> Described:
        def part(key: str | Spot, boxes: Callable[[], Boxes], windows: int) -> Described:
            if sample and not view.has(key):
                return self._describe(view, boxes(), min(sample, windows))
            return view.once(key, lambda: self._describe(view, boxes(), windows))

        def new_spots(like: Spot) -> Boxes:
            spots = find_spots(view.lit, like, _MOST_SPOTS)
            return spots[~are_among(spots, proposals)]

        are_strong = proposals.scores >= WEAKEST_CANDIDATE
        parts = [part("strong", lambda: proposals[are_strong], _WINDOWS_FOR_STRONG)]
        if search.weak:
            parts.append(part("weak", lambda: proposals[~are_strong], _WINDOWS_FOR_WEAK))
        parts += [part(spot, partial(new_spots, spot), _WINDOWS_FOR_SPOTS) for spot in search.spots]
        return Described.join(parts)

    def in_poses(self, view: PhotoView, found: Boxes) -> Described:
        """Each box `POSES` times in a row: turned, and at other places in its window, as a candidate may be."""
        jobs = []
        for own in (found[[index]] for index in range(len(found))):
            [window] = _windows(view, own)
            for turns, place in enumerate(_PLACES):
                moved = window._replace(centre=window.centre + place / window.zoom)
                jobs.append(self._device.submit(self._in_window, view, own, moved, turns))
        return Described.join(job.result() for job in jobs)

    def _describe(self, view: PhotoView, found: Boxes, most_windows: int) -> Described:
        """In another order. Those that the windows do not reach, mostly weak ones, are left out."""
        windows = itertools.islice(_windows(view, found), most_windows)
        return Described.join(self._device.map(partial(self._in_window, view, found), windows))

    def _in_window(self, view: PhotoView, found: Boxes, window: Window, turns: int = 0) -> Described:
        own, pixels = found[window.members], np.ascontiguousarray(np.rot90(window.cut(view.shown), turns))
        corners = window.inside(own.corners * view.shown_scale)
        for _ in range(turns):
            corners = np.column_stack([corners[:, 1], WINDOW - corners[:, 2], corners[:, 3], WINDOW - corners[:, 0]])
        tokens, inside = self._encoder(pixels)[0][0], own.with_corners(corners)
        judged = self.verifier.rescored(inside, tokens) if self.verifier else own
        are_strong = own.scores >= WEAKEST_CANDIDATE
        labels, scores = (
            np.where(are_strong, judged.labels, own.labels),
            np.where(are_strong, judged.scores, own.scores),
        )
        lengths = np.log(np.maximum(own.lengths, 1))[:, None]
        looks = np.hstack([_deep(tokens, inside), _contrast(pixels, inside), lengths], dtype=np.float32)
        return Described(Boxes(own.corners, labels, scores), looks)


def _windows(view: PhotoView, found: Boxes) -> Iterable[Window]:
    return windows_around(found.with_corners(found.corners * view.shown_scale), view.shown.width, view.shown.height)


def are_among(some: Boxes, others: Boxes) -> NDArray[np.bool_]:
    own, _, overlap = overlaps(some.corners, others.corners)
    return np.isin(np.arange(len(some)), own[overlap > SAME_THING])


def _deep(tokens: Floats, inside: Boxes) -> Floats:
    grid, patch = tokens[1:].reshape(_CELLS, _CELLS, DEEP), WINDOW / _CELLS
    return _under(grid, inside.centres / patch, np.maximum(_BODY * inside.sizes / patch, 0.45))


def _contrast(pixels: Pixels, inside: Boxes) -> Floats:
    lab = to_lab(pixels)
    body, around = (_under(lab, inside.centres, np.maximum(share * inside.sizes, 1)) for share in (_BODY, _SURROUND))
    return body - around


def _under(grid: Floats, centres: Floats, spreads: Floats) -> Floats:
    """The mean of a square grid of vectors under a Gaussian at each centre."""
    weights = np.exp(-0.5 * np.square((np.arange(len(grid)) + 0.5 - centres[..., None]) / spreads[..., None]))
    across, down = (weights / weights.sum(axis=2, keepdims=True)).astype(np.float32).transpose(1, 0, 2)
    means: Floats = np.einsum("nx,nxf->nf", across, np.einsum("ny,yxf->nxf", down, grid))
    return means
