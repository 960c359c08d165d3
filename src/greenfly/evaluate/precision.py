"""Average precision (AP) as COCO and Pascal VOC define it: matching by IoU, the precision-recall curve, its area.

There is no cap on the finds in a photo.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from greenfly.core.boxes import Boxes, Floats, Indices
from greenfly.core.geometry import area, overlaps
from greenfly.evaluate.bootstrap import resamples

MIN_IOU = 0.5
COCO_IOUS = np.linspace(0.5, 0.95, 10).tolist()
SIZES = {"tiny": (0, 16), "small": (0, 32), "medium": (32, 96), "large": (96, math.inf)}
"""The root of a box's area, in pixels. The last three are COCO's; most aphids are far below its `small`."""
UNMATCHED = -1

Flags = NDArray[np.bool_]


def average_precision(found: Sequence[Boxes], truth: Sequence[Boxes]) -> float:
    """AP50 by COCO's rule, averaged over the labels that have a true object; 0 if none has. One `Boxes` a photo."""
    return coco_ap(Overlaps.of(found, truth), [MIN_IOU]) or 0.0


@dataclass(frozen=True, eq=False)
class Overlaps:
    """All finds, best first, and all true objects, each with its photo's index; and the pairs that could match.

    A pair has one photo, one label and enough overlap. Pairs are sorted by find, then by falling IoU.
    """

    found: Boxes
    found_photo: Indices
    truth: Boxes
    truth_photo: Indices
    pair_find: Indices
    pair_object: Indices
    pair_iou: Floats

    @classmethod
    def of(cls, found: Sequence[Boxes], truth: Sequence[Boxes], min_iou: float = MIN_IOU) -> "Overlaps":
        finds, objects, ious = [np.empty(0, np.intp)], [np.empty(0, np.intp)], [np.empty(0)]
        first_find = first_object = 0
        for guessed, true in zip(found, truth, strict=True):
            if len(guessed) and len(true):
                rows, columns, overlap = overlaps(guessed.corners, true.corners)
                fits = (overlap >= min_iou) & (guessed.labels[rows] == true.labels[columns])
                finds.append(rows[fits] + first_find)
                objects.append(columns[fits] + first_object)
                ious.append(overlap[fits])
            first_find, first_object = first_find + len(guessed), first_object + len(true)
        pooled = Boxes.join(found)
        # Ties fall as in COCO's code: of equal scores the earlier find leads, of equal overlaps the later object.
        ranking = np.argsort(-pooled.scores, kind="stable")
        rank = np.empty_like(ranking)
        rank[ranking] = np.arange(len(ranking))
        find, target, overlap = rank[np.concatenate(finds)], np.concatenate(objects), np.concatenate(ious)
        order = np.lexsort((-target, -overlap, find))
        pairs = find[order], target[order], overlap[order]
        return cls(pooled[ranking], _photo_indices(found)[ranking], Boxes.join(truth), _photo_indices(truth), *pairs)

    def match(self, min_iou: float = MIN_IOU, last_resort: Flags | None = None) -> Indices:
        """Each find's object, or `UNMATCHED`, by COCO's rule: best first, a find takes its best object that is free."""
        close = self.pair_iou >= min_iou
        find, target = self.pair_find[close], self.pair_object[close]
        matched = np.full(len(self.found), UNMATCHED)
        # Most pairs have no rival on either side, and need no loop.
        alone = (np.bincount(find)[find] == 1) & (np.bincount(target)[target] == 1)
        matched[find[alone]] = target[alone]
        find, target = find[~alone], target[~alone]
        if last_resort is not None:
            order = np.lexsort((last_resort[target], find))
            find, target = find[order], target[order]
        takers: dict[int, int] = {}
        served = UNMATCHED
        for one_find, one_object in zip(find.tolist(), target.tolist(), strict=True):
            if one_find != served and one_object not in takers:
                takers[one_object] = served = one_find
        matched[list(takers.values())] = list(takers)
        return matched

    def voc_hits(self) -> Flags:
        """Which finds are hits by Pascal VOC's rule: a find whose best object is taken is false."""
        finds, best = np.unique(self.pair_find, return_index=True)
        hits = np.zeros(len(self.found), bool)
        hits[finds[np.unique(self.pair_object[best], return_index=True)[1]]] = True
        return hits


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


def coco_ap(overlaps: Overlaps, ious: Sequence[float], size: tuple[float, float] = (0, math.inf)) -> float | None:
    """The mean over labels and IoU limits, for objects of one size. None if there are no such objects."""
    wanted, found_in_size = _within(overlaps.truth, size), _within(overlaps.found, size)
    labels = list(labels_present(overlaps, wanted))
    figures = []
    for min_iou in ious if labels else ():
        matched = overlaps.match(min_iou, last_resort=~wanted)
        hit = matched != UNMATCHED
        judged = np.where(hit, wanted[matched], found_in_size)
        figures += [Curve.of(hit[finds & judged], objects.sum()).coco_ap() for _, finds, objects in labels]
    return mean(figures)


def label_curves(overlaps: Overlaps, hit: Flags) -> dict[str, Curve]:
    """A curve for each label that has a true object."""
    return {label: Curve.of(hit[finds], objects.sum()) for label, finds, objects in labels_present(overlaps)}


def resampled_ap(
    overlaps: Overlaps, hit: Flags, photos: int, summary: Callable[[Curve], float] = Curve.coco_ap
) -> Iterator[float | None]:
    """The AP of these hits, for each bootstrap draw of the photos."""
    labels = [
        (overlaps.found_photo[finds], np.flatnonzero(hit[finds]), np.bincount(overlaps.truth_photo[true], None, photos))
        for _, finds, true in labels_present(overlaps)
    ]
    for draws in resamples(photos):
        totals = ((draws[photo], hits, float(draws @ true)) for photo, hits, true in labels)
        yield mean([summary(_weighted_curve(weights, hits, total)) for weights, hits, total in totals if total])


def labels_present(overlaps: Overlaps, wanted: Flags | bool = True) -> Iterator[tuple[str, Flags, Flags]]:
    """Each label that has a wanted object, with its finds and those objects."""
    for label in sorted(set(overlaps.truth.labels.tolist())):
        if (objects := (overlaps.truth.labels == label) & wanted).any():
            yield label, overlaps.found.labels == label, objects


def mean(figures: Sequence[float]) -> float | None:
    return sum(figures) / len(figures) if figures else None


def _weighted_curve(weights: Floats, hits: Indices, objects: float) -> Curve:
    return Curve.from_totals(np.cumsum(weights[hits]), np.cumsum(weights)[hits], objects)


def _within(boxes: Boxes, size: tuple[float, float]) -> Flags:
    areas = area(boxes.corners)
    return (areas >= size[0] ** 2) & (areas <= size[1] ** 2)


def _photo_indices(photos: Sequence[Boxes]) -> Indices:
    return np.repeat(np.arange(len(photos)), np.array([len(boxes) for boxes in photos], np.intp))
