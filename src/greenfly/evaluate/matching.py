"""Pairing finds with true objects, for all photos at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from greenfly.core.boxes import Boxes, Floats, Indices
from greenfly.core.geometry import overlaps

Flags = NDArray[np.bool_]

MIN_IOU = 0.5
UNMATCHED = -1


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


def _photo_indices(photos: Sequence[Boxes]) -> Indices:
    return np.repeat(np.arange(len(photos)), np.array([len(boxes) for boxes in photos], np.intp))
