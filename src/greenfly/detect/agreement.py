"""A second opinion from the pyramid: an insect shows at more than one size, and a look-alike seldom does."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from greenfly.core.boxes import Boxes
from greenfly.core.geometry import overlaps
from greenfly.detect.odds import lifted_from, shifted

_SAME_PLACE = 0.45
_NEUTRAL = 0.4  # Another level's score that neither raises nor lowers a find's.
_WEAKEST_OPINION = 0.15
_BARE_GROUND = 0.02  # Below this nearly every cell is a find, and none could be lifted to a count threshold.
SEEN_TWICE_FROM = (18, 28)  # Shorter finds are specks one level down, so they keep their own score.
_SHORTEST_OPINION = 14


def takes_part(found: Boxes, scale: float) -> NDArray[np.bool_]:
    """The finds that are long enough to give an opinion or to get one. `scale` is the first level's size."""
    return found.lengths * scale >= _SHORTEST_OPINION


def floor_before(floor: float, weight: float) -> float:
    """The lowest score that agreement could lift to `floor`, or that could be an opinion."""
    return min(max(lifted_from(floor, weight * (1 - _NEUTRAL)), _BARE_GROUND), floor, _WEAKEST_OPINION)


def with_agreement(found: Boxes, others: Sequence[Boxes], scale: float, weight: float) -> Boxes:
    """One level's finds, rescored by what `others` found there. `scale` is the first level's size."""
    share = np.interp(found.lengths * scale, SEEN_TWICE_FROM, (0, 1))
    asking = np.flatnonzero(share)
    if not len(asking):
        return found
    shortest = max(_SHORTEST_OPINION / scale, _SAME_PLACE * found.lengths[asking].min())  # or none could match
    opinions = Boxes.join(level[(level.scores >= _WEAKEST_OPINION) & (level.lengths >= shortest)] for level in others)
    asker, opinion, overlap = overlaps(found.corners[asking], opinions.corners)
    same = overlap > _SAME_PLACE
    support = np.zeros(len(found))
    np.maximum.at(support, asking[asker[same]], opinions.scores[opinion[same]])
    return Boxes(found.corners, found.labels, shifted(found.scores, weight * share * (support - _NEUTRAL)))
