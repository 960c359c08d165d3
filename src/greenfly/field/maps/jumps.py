"""Finding the fixes of a track that the receiver cannot have reached, going as fast as it did around them."""

import math
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from greenfly.core.boxes import Floats

_WANDER = 5.0  # metres, even at rest
_SPEEDS = 1.5, 20.0  # metres a second, from a walk to a drone
_SPURT = 3  # times the speed around
_AROUND = 5  # steps on each side
_PAUSE, _LASTING = 10.0, 60.0  # seconds


def find_jumps(times: Floats, places: Floats) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which fixes to keep, and before which of them the track jumps for good. `places` are (N, 2) metres."""
    seconds, metres = np.diff(times), np.linalg.norm(np.diff(places, axis=0), axis=1)
    speeds = _speeds(times, metres)

    def reach(speed: Floats, time: Floats) -> Floats:
        return _WANDER + _SPURT * speed * np.maximum(time, 1)

    # Anything may happen in a pause, so what follows one is judged by itself.
    is_pause = seconds > max(_PAUSE, 3 * float(np.median(seconds)))
    cuts = np.flatnonzero(is_pause | (metres > reach(speeds, seconds))) + 1
    stretches: list[list[range]] = []
    for first, end in pairwise([0, *cuts.tolist(), len(times)]):
        if first == 0 or is_pause[first - 1]:
            stretches.append([])
        stretches[-1].append(range(first, end))

    kept, shifts = np.zeros(len(times), bool), np.zeros(len(times), bool)
    for pieces in stretches:
        # From the longest piece without a jump, forwards and then backwards.
        longest = pieces.index(max(pieces, key=len))
        kept[pieces[longest]] = True
        for way in (1, -1):
            last = pieces[longest][::way][-1]
            for piece in pieces[longest::way][1:]:
                near, far = piece[::way][0], piece[::way][-1]
                speed = speeds[min(last, len(speeds) - 1)]
                is_near = math.dist(places[near], places[last]) <= reach(speed, abs(times[near] - times[last]))
                if is_near or (len(piece) > _AROUND and abs(times[far] - times[near]) >= _LASTING):
                    kept[piece], shifts[max(near, last)], last = True, not is_near, far
    return kept, shifts


def _speeds(times: Floats, metres: Floats) -> Floats:
    """The usual speed around each step. A logger that outruns its receiver repeats positions, which are no steps."""
    moves = np.flatnonzero(metres)
    if not len(moves):
        return np.full(len(metres), _SPEEDS[0])
    own = metres[moves] / np.diff(times[moves + 1], prepend=times[0])
    usual = np.median(sliding_window_view(np.pad(own, _AROUND, "reflect"), 2 * _AROUND + 1), axis=1)
    return np.interp(np.arange(len(metres)), moves, usual).clip(*_SPEEDS)
