"""Non-maximum suppression and box voting: one detection for each insect."""

from collections.abc import Mapping

import numpy as np

from greenfly.core.boxes import Boxes, Floats, Indices
from greenfly.core.geometry import area, intersection, iou, overlapping_pairs, overlaps
from greenfly.core.kinds import CLUSTER
from greenfly.core.model import RunPlan

WEAKEST_VOTERS = {"nms": 1.0, "vote": 0.35, "score vote": 0.05}
"""For each rule, the score from which a find has a say in the boxes of others."""

INSIDE = 0.8
SAME_BOX = 0.6
VOTE_SPREAD = 0.025
_BANDS, _BANDED_FROM = 4, 2_000


def merged(found: Boxes, plan: RunPlan, floor: float) -> Boxes:
    """One find for each insect that scores `floor` or more, best first."""
    # A pyramid sees an insect whole on one level and in parts on another.
    kept = suppress(found[found.scores >= floor], plan.max_overlap, nested=plan.levels > 1)
    return kept if plan.merge == "nms" else with_votes(kept, found, plan.merge)


def above_thresholds(found: Boxes, thresholds: Mapping[str, float]) -> Boxes:
    """The detections that count."""
    counted = found[found.scores >= found.per_label(thresholds)]
    return counted[outer_scores(counted) == 0] if CLUSTER in thresholds else counted


def suppress(found: Boxes, max_overlap: float, nested: bool = True) -> Boxes:
    """Best first, drop each find that overlaps a better one which was kept; with `nested`, or lies in or around it.

    Overlap ignores labels, since one insect has one label. Nesting does not, since an aphid can lie within a fly's box.
    Nested clusters all stay: see `outer_scores`.
    A weaker find never changes the fate of a stronger one, so listing more of them leaves the count as it is.
    """
    found = found[np.lexsort((found.corners[:, 0], found.corners[:, 1], -found.scores))]
    # Several cells find each insect. In a crowd, most fall to the few that are kept, and need not meet each other.
    kept = Boxes.of()
    for band in np.array_split(np.arange(len(found)), _BANDS if len(found) > _BANDED_FROM else 1):
        rest = found[band]
        rest = rest[np.isin(np.arange(len(rest)), _same_pairs(kept, rest, max_overlap, nested)[1], invert=True)]
        better, worse = _same_pairs(rest, rest, max_overlap, nested)
        kept = Boxes.join([kept, rest[_survivors(len(rest), better[better < worse], worse[better < worse])]])
    return kept


def _same_pairs(some: Boxes, others: Boxes, max_overlap: float, nested: bool) -> tuple[Indices, Indices]:
    one, other = overlapping_pairs(some.corners, others.corners)
    first, second = some.corners.take(one, axis=0), others.corners.take(other, axis=0)
    same = iou(first, second) > max_overlap
    if nested:
        inside = np.flatnonzero(intersection(first, second) > INSIDE * np.minimum(area(first), area(second)))
        labels = some.labels[one[inside]]
        same[inside] |= (labels == others.labels[other[inside]]) & (labels != CLUSTER)
    return one[same], other[same]


def with_votes(kept: Boxes, found: Boxes, rule: str = "vote") -> Boxes:
    """Each kept box as the mean, weighted by score, of the finds that nearly match it. One cell's box is noisy.

    In PAA's `score vote`, a find's weight fades with its overlap, where in ours it ends at a limit.
    """
    voters = found[found.scores >= WEAKEST_VOTERS[rule]]
    owner, voter, overlap = overlaps(kept.corners, voters.corners)
    say = overlap > SAME_BOX if rule == "vote" else np.exp(-((1 - overlap) ** 2) / VOTE_SPREAD)
    heard = np.flatnonzero(say)
    owner, voters = owner[heard], voters[voter[heard]]
    weights = voters.scores * say[heard]
    shifts = np.zeros_like(kept.corners)
    np.add.at(shifts, owner, (voters.corners - kept.corners[owner]) * weights[:, None])
    totals = np.bincount(owner, weights, len(kept)).clip(min=WEAKEST_VOTERS[rule])
    return kept.with_corners(kept.corners + shifts / totals[:, None])


def best_of_each(owners: Indices, merits: Floats) -> Indices:
    """Where each owner's highest merit lies, the first among equals. A merit of 0 is none."""
    order = np.argsort(-merits, kind="stable")[: np.count_nonzero(merits)]
    best: Indices = order[np.unique(owners[order], return_index=True)[1]]
    return best


def outer_scores(found: Boxes) -> Floats:
    """For each cluster, the best score of a larger one around it; else 0.

    A part of a colony looks like a colony, often more surely. So it counts only where the whole does not.
    """
    scores, clusters = np.zeros(len(found)), np.flatnonzero(found.labels == CLUSTER)
    inner, outer = (clusters[side] for side in overlapping_pairs(found.corners[clusters], found.corners[clusters]))
    part, whole = found.corners[inner], found.corners[outer]
    within = (intersection(part, whole) > INSIDE * area(part)) & (area(part) < area(whole))
    np.maximum.at(scores, inner[within], found.scores[outer[within]])
    return scores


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
