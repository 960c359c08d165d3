"""A second opinion for specks, which no other level can see: aphids live in colonies, and dust lies alone."""

import numpy as np

from greenfly.core.boxes import Boxes, Pixels
from greenfly.core.geometry import overlapping_pairs
from greenfly.detect.agreement import SEEN_TWICE_FROM
from greenfly.detect.odds import lifted_from, shifted
from greenfly.detect.traps import on_a_trap

_SURE = 0.6  # A weaker find is no company.
_NEAREST, _REACH = 0.6, 6  # In body lengths. What is nearer may be the same insect.
_HALF_CROWDED = 0.7  # The sum of neighbours' scores, each fading with its distance.
_NEUTRAL = 0.8  # The crowding, from 0 to 1, that neither raises nor lowers a score.


def floor_before_company(floor: float, weight: float) -> float:
    """The lowest score that company could lift to `floor`, or that could be company."""
    return min(lifted_from(floor, weight * (1 - _NEUTRAL)), _SURE) if weight else floor


def with_company(found: Boxes, pixels: Pixels, scale: float, weight: float) -> Boxes:
    """The finds, best first, with short ones rescored by their neighbours. `scale` is the first level's size."""
    # On boards and in pans, insects land one by one.
    share = np.interp(found.lengths * scale, SEEN_TWICE_FROM, (1, 0)) * ~on_a_trap(found, pixels)
    asking, sure = np.flatnonzero(share), found[found.scores >= _SURE]
    centres, lengths, others = found.centres[asking], found.lengths[asking], sure.centres
    reach = _REACH * lengths[:, None]
    asker, other = overlapping_pairs(np.hstack([centres - reach, centres + reach]), np.hstack([others, others + 1]))
    apart = np.hypot(*(centres.take(asker, axis=0) - others.take(other, axis=0)).T) / lengths[asker]
    nearness = (1 - apart / _REACH).clip(0) * (apart > _NEAREST)
    company = np.bincount(asking[asker], nearness * sure.scores[other], len(found))
    scores = shifted(found.scores, weight * share * (company / (company + _HALF_CROWDED) - _NEUTRAL))
    return Boxes(found.corners, found.labels, scores)[np.argsort(-scores, kind="stable")]
