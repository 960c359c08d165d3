"""Counting each insect once, over many looks at one scene.

A find in any one look may be chance, and taking them all would count more the longer one looked. So an insect's scores
are averaged over every look that had it in sight, and it counts if that mean reaches the threshold.
"""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from greenfly.core.boxes import Boxes, Floats, Indices
from greenfly.core.geometry import overlapping_pairs
from greenfly.field.alignment import moved_boxes

MOST_INSECTS = 50_000
"""Past this many, those seen longest ago are counted and forgotten."""

_FLOOR_SHARE = 0.5  # Of the threshold. Weaker finds are not looked at, and a miss scores half this.
_REACH = 1.2  # In body lengths, between two looks.
_MOST_SIZE_CHANGE = 2.0
_FORGOTTEN_AFTER = 12  # Misses in a row, for what does not count anyway.


class Scene:
    def __init__(self, thresholds: Mapping[str, float]) -> None:
        self._labels, self._thresholds = np.array(list(thresholds)), np.array(list(thresholds.values()))
        self.floor = _FLOOR_SHARE * float(self._thresholds.min())
        """The lowest score of the finds that `look` wants."""
        self._kind = np.dtype(
            [("box", float, 4), ("votes", float, len(thresholds)), ("score", float)]
            + [(name, int) for name in ("looks", "misses", "seen")]
        )
        self._insects, self._looks, self._past = np.zeros(0, self._kind), 0, Counter[str]()

    @property
    def total(self) -> dict[str, int]:
        total = self._past + self._counted(self._insects)
        return {label: total[label] for label in self._labels.tolist()}

    def look(self, found: Boxes, pose: Floats, size: tuple[int, int]) -> None:
        """`pose` takes the picture's pixels to the scene's."""
        self._looks += 1
        known = Boxes.of(moved_boxes(self._insects["box"], np.linalg.inv(pose)))
        insect, find = _pairs(known, found)
        # Near the edge a miss says nothing, and a find is of a part.
        missed = _well_inside(known, size)
        missed[insect] = False
        self._insects["looks"][missed] += 1
        self._insects["misses"][missed] += 1
        self._insects["score"][missed] += self.floor / 2

        new = np.setdiff1d(np.arange(len(found)), find)
        insect, find = np.append(insect, len(self._insects) + np.arange(len(new))), np.append(find, new)
        insects, seen = np.append(self._insects, np.zeros(len(new), self._kind)), found[find]
        insects["box"][insect] = moved_boxes(seen.corners, pose)
        insects["votes"][insect] += (seen.labels[:, None] == self._labels) * seen.scores[:, None]
        insects["score"][insect] += seen.scores
        insects["looks"][insect] += 1
        insects["misses"][insect], insects["seen"][insect] = 0, self._looks

        gone = insects["misses"] >= _FORGOTTEN_AFTER
        gone[gone] = ~self._counts(insects[gone])
        self._insects = insects[~gone]
        if len(self._insects) > MOST_INSECTS:
            self._forget(np.argsort(self._insects["seen"])[: len(self._insects) - MOST_INSECTS * 3 // 4])

    def start_anew(self) -> None:
        """For when the camera's place is lost. What was counted stays counted."""
        self._forget(np.arange(len(self._insects)))

    def _forget(self, indices: Indices) -> None:
        self._past += self._counted(self._insects[indices])
        self._insects = np.delete(self._insects, indices)

    def _counts(self, insects: np.ndarray) -> np.ndarray:
        counts: np.ndarray = insects["score"] >= insects["looks"] * self._thresholds[insects["votes"].argmax(axis=1)]
        return counts

    def _counted(self, insects: np.ndarray) -> Counter[str]:
        return Counter(self._labels[insects["votes"][self._counts(insects)].argmax(axis=1)].tolist())


def _well_inside(boxes: Boxes, size: tuple[int, int]) -> np.ndarray:
    return np.asarray(((boxes.corners[:, :2] >= 0) & (boxes.corners[:, 2:] <= size)).all(axis=1))


def _pairs(known: Boxes, found: Boxes) -> tuple[Indices, Indices]:
    """Nearest first, each known insect takes a find of about its size within reach."""
    reach = _REACH * known.lengths[:, None]
    one, other = overlapping_pairs(np.hstack([known.centres - reach, known.centres + reach]), found.corners)
    distance = np.linalg.norm(known.centres[one] - found.centres[other], axis=1) / known.lengths[one]
    growth = np.abs(np.log(found.lengths[other] / known.lengths[one]))
    fits = np.flatnonzero((distance <= _REACH) & (growth <= np.log(_MOST_SIZE_CHANGE)))
    fits = fits[np.argsort((distance + growth)[fits], kind="stable")]
    takers: dict[int, int] = {}
    served = set()
    for insect, find in zip(one[fits].tolist(), other[fits].tolist(), strict=True):
        if insect not in served and find not in takers:
            takers[find] = insect
            served.add(insect)
    return np.array(list(takers.values()), np.intp), np.array(list(takers), np.intp)
