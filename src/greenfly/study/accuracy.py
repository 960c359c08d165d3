"""The pepper paper's equations 10 to 13: precision, recall, AP and mAP, each with its interval."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from greenfly.core.boxes import Floats
from greenfly.evaluate.bootstrap import Estimate, resamples
from greenfly.evaluate.evaluation import JudgedPhoto
from greenfly.evaluate.precision import (
    Curve,
    Flags,
    Overlaps,
    best_f1,
    label_curves,
    labels_present,
    mean,
    resampled_ap,
)


@dataclass(frozen=True, eq=False)
class Accuracy:
    """Means over the labels. Precision and recall are taken at each label's best F1."""

    precision: Estimate
    recall: Estimate
    map50: Estimate
    curves: list[Curve]
    drawn_maps: list[float | None]

    @classmethod
    def of(cls, photos: Sequence[JudgedPhoto]) -> "Accuracy":
        overlaps = Overlaps.of([photo.found for photo in photos], [photo.truth for photo in photos])
        hit = overlaps.voc_hits()
        tallies = _tallies_at_best_f1(overlaps, hit, len(photos))
        whole = _ratios(tallies.sum(axis=2))
        drawn = [_ratios(tallies @ draws) for draws in resamples(len(photos))]
        precision, recall = (Estimate.of(whole[kind], (draw[kind] for draw in drawn)) for kind in (0, 1))
        # Equation 12 as printed is no AP. The paper's text calls it the area under the curve, which is used here.
        curves = list(label_curves(overlaps, hit).values())
        maps = list(resampled_ap(overlaps, hit, len(photos), Curve.area))
        return cls(precision, recall, Estimate.of(mean([curve.area() for curve in curves]), maps), curves, maps)

    def gain_over(self, other: "Accuracy") -> Estimate:
        """The difference in mAP on the same photos. Both meet the same draws, so the luck that they share cancels."""
        pairs = zip([self.map50.value, *self.drawn_maps], [other.map50.value, *other.drawn_maps], strict=True)
        whole, *drawn = (None if ours is None or theirs is None else ours - theirs for ours, theirs in pairs)
        return Estimate.of(whole, drawn)


def _tallies_at_best_f1(overlaps: Overlaps, hit: Flags, photos: int) -> Floats:
    """(labels, 3, photos): hits, finds and true objects."""
    tallies = []
    for _, finds, objects in labels_present(overlaps):
        best = best_f1(hit[finds], overlaps.found.scores[finds], int(objects.sum()))
        kept = np.flatnonzero(finds)[: best.hits + best.false_alarms]
        owners = overlaps.found_photo[kept[hit[kept]]], overlaps.found_photo[kept], overlaps.truth_photo[objects]
        tallies.append([np.bincount(owner, minlength=photos) for owner in owners])
    return np.array(tallies, np.float64).reshape(-1, 3, photos)


def _ratios(totals: Floats) -> tuple[float | None, float | None]:
    """Equations 10 and 11."""
    hits, finds, objects = totals[totals[:, 2] > 0].T
    return mean((hits / np.maximum(finds, 1)).tolist()), mean((hits / objects).tolist())
