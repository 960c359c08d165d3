"""Lessons: what a model was taught from a few examples, and how that changes what its networks find.

Each label that has examples has a likeness, a weighted sum of Gaussian kernels around stored looks. A candidate that is
alike enough takes that label. Any other stays as the networks had it.
"""

import hashlib
import io
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from greenfly.core.boxes import Boxes, Floats
from greenfly.core.geometry import area, intersection, overlapping_pairs
from greenfly.core.kinds import BACKGROUND
from greenfly.core.model import Model
from greenfly.core.ranges import WEAKEST_CANDIDATE
from greenfly.detect.candidates import DEEP, POSES, Described, Search
from greenfly.detect.verifier import chance, log_odds

_CONTRAST_WEIGHT, _LENGTH_WEIGHT, _ODDS_WEIGHT = 0.8, 0.6, 0.25
_FAINT = 12  # A contrast below this has no clear direction.
_KERNEL_WIDTH = 1.4
_PART_FROM = 0.4
_ROWS_AT_ONCE = 2_000


@dataclass(frozen=True, eq=False)
class Lessons:
    """Rows are the examples, each in all its poses, and then unmarked candidates of their photos, marked ""."""

    networks: NDArray[np.str_]
    """The `networks_id` of the model that was taught."""
    marks: NDArray[np.str_]
    looks: Floats
    guesses: NDArray[np.str_]
    """The networks' label for each row."""
    odds: Floats
    """The networks' log odds for each row, 0 at the threshold."""
    proposed: Floats
    """The small network's own score, for examples."""
    spots: Floats
    """For examples, the `Spot` there: a length and a contrast."""
    labels: NDArray[np.str_]
    """Those that have examples."""
    weights: Floats
    """(rows, labels)."""
    biases: Floats
    recognised: Floats
    """For each label, the share of its examples that the others would have found."""

    def packed(self) -> bytes:
        file = io.BytesIO()
        np.savez(file, **{each.name: getattr(self, each.name) for each in fields(self)})
        return file.getvalue()

    @classmethod
    def unpacked(cls, packed: bytes) -> "Lessons":
        with np.load(io.BytesIO(packed)) as arrays:
            lessons = cls(**{each.name: arrays[each.name] for each in fields(cls)})
        if (lessons.looks.shape[1:], lessons.weights.shape) != ((DEEP + 4,), (len(lessons.looks), len(lessons.labels))):
            raise ValueError("its lessons do not fit together")
        return lessons

    @property
    def examples(self) -> dict[str, int]:
        return {label: int((self.marks == label).sum()) // POSES for label in self.labels.tolist()}

    @cached_property
    def search(self) -> Search:
        return Search.for_examples(self.marks, self.proposed, self.spots)

    @cached_property
    def _features(self) -> Floats:
        return features(self.looks, self.odds, self.looks)

    def applied(self, candidates: Described, thresholds: Mapping[str, float]) -> Boxes:
        """The candidates, relabelled and rescored. Even odds of being wanted give the label's threshold."""
        found, odds = candidates.found, odds_of(candidates.found, thresholds)
        own = features(candidates.looks, odds, self.looks)
        parts = np.array_split(own, 1 + len(own) // _ROWS_AT_ONCE)
        likeness = np.vstack([kernel(part, self._features) @ self.weights for part in parts]) + self.biases
        # The networks' own verdict has the weight 1 among these.
        weights, are_wanted = np.exp(likeness.clip(-30, 30)), self.labels != BACKGROUND
        wanted = weights[:, are_wanted].sum(axis=1) + chance(odds)
        unwanted = weights[:, ~are_wanted].sum(axis=1) + chance(-odds)
        is_guessed = found.labels[:, None] == self.labels[are_wanted]
        votes = np.column_stack([chance(odds), weights[:, are_wanted] + chance(odds)[:, None] * is_guessed])
        best = votes.argmax(axis=1)
        labels = np.where(best > 0, np.append("", self.labels[are_wanted])[best], found.labels)
        named = Boxes(found.corners, labels, found.scores)
        scores = chance(np.log(wanted / unwanted) + log_odds(named.per_label(thresholds)))
        return Boxes(found.corners, labels, scores)[(labels != "") & ~_are_parts(found.corners, scores, odds < 0)]


def _are_parts(corners: Floats, scores: Floats, are_raised: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Weak proposals lie thick on an insect, and all look like it. Only the best is raised."""
    able = np.flatnonzero(scores >= WEAKEST_CANDIDATE)
    one, other = (able[side] for side in overlapping_pairs(corners[able], corners[able]))
    shared = intersection(corners[one], corners[other]) / np.minimum(area(corners[one]), area(corners[other]))
    yields = are_raised[one] & (scores[one] < scores[other]) & (shared > _PART_FROM)
    return np.isin(np.arange(len(scores)), one[yields])


def networks_id(model: Model) -> str:
    return hashlib.sha256(model.graph + model.verifier).hexdigest()[:12]


def odds_of(found: Boxes, thresholds: Mapping[str, float]) -> Floats:
    return log_odds(found.scores) - log_odds(found.per_label({**thresholds, "": 0.5}))


def features(looks: Floats, odds: Floats, usual: Floats) -> Floats:
    """Where the kernel measures distances. What the `usual` looks share, like a board's colour, is taken out."""
    looks = looks.astype(np.float32)
    deep, contrast = looks[:, :DEEP] - usual[:, :DEEP].mean(axis=0, dtype=np.float32), looks[:, DEEP:-1]
    parts = [
        deep / (np.linalg.norm(deep, axis=1, keepdims=True) + 1e-3),
        _CONTRAST_WEIGHT * contrast / np.hypot(np.linalg.norm(contrast, axis=1, keepdims=True), _FAINT),
        _LENGTH_WEIGHT * looks[:, -1:],
        _ODDS_WEIGHT * odds.clip(-4, 2)[:, None],
    ]
    return np.hstack(parts, dtype=np.float32)


def kernel(some: Floats, others: Floats) -> Floats:
    distances = np.square(some).sum(axis=1)[:, None] + np.square(others).sum(axis=1) - 2 * some @ others.T
    return np.asarray(np.exp(-distances.clip(min=0) / _KERNEL_WIDTH))
