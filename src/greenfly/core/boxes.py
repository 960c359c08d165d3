"""Labelled boxes. Corners are always x1, y1, x2, y2, in pixels of the upright photo."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from greenfly.core.kinds import aphid_labels

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Pixels = NDArray[np.uint8]
"""An RGB picture, (height, width, 3)."""


@dataclass(frozen=True, eq=False)
class Boxes:
    """Corners (N, 4), label names (N,) and scores (N,). True boxes score 1. Indexing slices all three."""

    corners: Floats
    labels: NDArray[np.str_]
    scores: Floats

    def __post_init__(self) -> None:
        count = len(self.corners)
        if (self.corners.shape, self.labels.shape, self.scores.shape) != ((count, 4), (count,), (count,)):
            raise ValueError(f"Shapes do not fit: {self.corners.shape}, {self.labels.shape}, {self.scores.shape}")

    @classmethod
    def of(cls, corners: ArrayLike = (), labels: ArrayLike = "", scores: ArrayLike = 1.0) -> Boxes:
        """Build from lists or arrays; one label or one score serves all boxes. No arguments give no boxes."""
        array = np.asarray(corners, np.float64).reshape(-1, 4)
        names, certainty = np.asarray(labels, np.str_), np.asarray(scores, np.float64)
        return cls(
            array,
            names if names.ndim else np.full(len(array), names),
            certainty if certainty.ndim else np.full(len(array), certainty),
        )

    @classmethod
    def join(cls, parts: Iterable[Boxes]) -> Boxes:
        filled = [part for part in parts if len(part)]
        if not filled:
            return cls.of()
        return cls(
            np.concatenate([part.corners for part in filled]),
            np.concatenate([part.labels for part in filled]),
            np.concatenate([part.scores for part in filled]),
        )

    def __len__(self) -> int:
        return len(self.corners)

    def __getitem__(self, index: slice | NDArray[Any] | list[int]) -> Boxes:
        return Boxes(self.corners[index], self.labels[index], self.scores[index])

    @property
    def centres(self) -> Floats:
        return (self.corners[:, :2] + self.corners[:, 2:]) / 2

    @property
    def sizes(self) -> Floats:
        """Widths and heights, (N, 2)."""
        return self.corners[:, 2:] - self.corners[:, :2]

    @property
    def lengths(self) -> Floats:
        """The long side of each box: what "an aphid of 8 px" means throughout."""
        sizes = self.sizes
        return np.maximum(sizes[:, 0], sizes[:, 1])

    @property
    def are_aphids(self) -> NDArray[np.bool_]:
        """For each box, whether it is a live aphid of any kind."""
        return np.isin(self.labels, np.array(aphid_labels(np.unique(self.labels).tolist()), np.str_))

    def with_corners(self, corners: Floats) -> Boxes:
        return Boxes(corners, self.labels, self.scores)

    def clipped(self, width: float, height: float) -> Boxes:
        return self.with_corners(self.corners.clip(0, (width, height, width, height)))

    def per_label(self, values: Mapping[str, float]) -> Floats:
        """For each box, its label's value; infinity if it has none."""
        return np.select([self.labels == label for label in values], list(values.values()), np.inf)

    def counts(self, labels: Sequence[str]) -> dict[str, int]:
        return {label: int(np.count_nonzero(self.labels == label)) for label in labels}
