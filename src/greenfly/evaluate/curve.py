"""The precision-recall curve, and the ways in which it is summed up."""

from dataclasses import dataclass

import numpy as np

from greenfly.core.boxes import Floats
from greenfly.evaluate.matching import Flags


@dataclass(frozen=True)
class OperatingPoint:
    """What is got by keeping the finds down to some score. A ratio of nothing to nothing is None."""

    hits: int
    false_alarms: int
    misses: int
    precision: float | None
    recall: float | None
    f1: float | None
    lowest_score: float | None

    @classmethod
    def of(cls, hit: Flags, scores: Floats, objects: int) -> "OperatingPoint":
        hits, finds = int(hit.sum()), len(hit)
        return cls(
            hits=hits,
            false_alarms=finds - hits,
            misses=objects - hits,
            precision=hits / finds if finds else None,
            recall=hits / objects if objects else None,
            f1=2 * hits / (finds + objects) if objects else None,
            lowest_score=float(scores.min()) if finds else None,
        )


def best_f1(hit: Flags, scores: Floats, objects: int) -> OperatingPoint:
    """The best point that a threshold can reach, for finds in falling order of score."""
    f1 = np.cumsum(hit) / (np.arange(1, len(hit) + 1) + objects)
    cuts = np.flatnonzero(np.diff(scores, append=-np.inf))
    kept = cuts[f1[cuts].argmax()] + 1 if len(cuts) else 0
    return OperatingPoint.of(hit[:kept], scores[:kept], objects)


@dataclass(frozen=True, eq=False)
class Curve:
    """Recall at each hit, and the envelope of precision: the best at that recall or beyond."""

    recall: Floats
    precision: Floats

    @classmethod
    def of(cls, hit: Flags, objects: float) -> "Curve":
        """From whether each find, best first, is a hit."""
        finds = np.flatnonzero(hit) + 1.0
        return cls.from_totals(np.arange(1.0, len(finds) + 1), finds, objects)

    @classmethod
    def from_totals(cls, hits: Floats, finds: Floats, objects: float) -> "Curve":
        """From the numbers of hits and of finds so far, at each hit."""
        return cls(hits / objects, np.maximum.accumulate((hits / np.maximum(finds, 1))[::-1])[::-1])

    def sampled(self, points: int) -> Floats:
        """Precision at evenly spaced recalls from 0 to 1; 0 where the curve has ended."""
        return np.append(self.precision, 0)[np.searchsorted(self.recall, np.linspace(0, 1, points))]

    def coco_ap(self) -> float:
        return float(self.sampled(101).mean())

    def eleven_point_ap(self) -> float:
        return float(self.sampled(11).mean())

    def area(self) -> float:
        return float((np.diff(self.recall, prepend=0) * self.precision).sum())
