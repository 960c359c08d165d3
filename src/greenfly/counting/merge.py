"""Keeping one find for each insect."""

import numpy as np

from greenfly.core.boxes import Boxes, Indices
from greenfly.core.geometry import area, intersection, iou, overlapping_pairs, overlaps

WEAKEST_VOTER = 0.35

_INSIDE = 0.8
_SAME_BOX = 0.6


def suppress(found: Boxes, max_overlap: float) -> Boxes:
    """Best first, drop each find that overlaps a better one which was kept, or lies inside it, or around it.

    Overlap ignores labels, since one insect has one label. Nesting does not, since an aphid can lie within a fly's box.
    A weaker find never changes the fate of a stronger one, so listing more of them leaves the count as it is.
    """
    found = found[np.lexsort((found.corners[:, 0], found.corners[:, 1], -found.scores))]
    better, worse = overlapping_pairs(found.corners, found.corners)
    better, worse = better[better < worse], worse[better < worse]
    first, second = found.corners.take(better, axis=0), found.corners.take(worse, axis=0)
    nested = intersection(first, second) > _INSIDE * np.minimum(area(first), area(second))
    same = (nested & (found.labels[better] == found.labels[worse])) | (iou(first, second) > max_overlap)
    return found[_survivors(len(found), better[same], worse[same])]


def with_votes(kept: Boxes, found: Boxes) -> Boxes:
    """Each kept box as the mean, weighted by score, of the finds that nearly match it. One cell's box is noisy."""
    voters = found[found.scores >= WEAKEST_VOTER]
    owner, voter, overlap = overlaps(kept.corners, voters.corners)
    same = overlap > _SAME_BOX
    owner, voters = owner[same], voters[voter[same]]
    shifts = np.zeros_like(kept.corners)
    np.add.at(shifts, owner, (voters.corners - kept.corners[owner]) * voters.scores[:, None])
    weights = np.bincount(owner, voters.scores, len(kept)).clip(min=WEAKEST_VOTER)
    return kept.with_corners(kept.corners + shifts / weights[:, None])


def _survivors(count: int, better: Indices, worse: Indices) -> Indices:
    """Greedy suppression in rounds: whatever no undecided find beats is kept, and what that beats is dropped."""
    dropped = np.zeros(count, bool)
    while len(better):
        threatened = np.zeros(count, bool)
        threatened[worse] = True
        dropped[worse[~threatened[better]]] = True
        undecided = ~dropped[better] & ~dropped[worse]
        better, worse = better[undecided], worse[undecided]
    return np.flatnonzero(~dropped)
