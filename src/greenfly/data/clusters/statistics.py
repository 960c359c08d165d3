"""What the paper's Figure 2 and Table 1 say of a set: its masks, its views and its folds."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from greenfly.core.boxes import Floats

AREA_EDGES = (0, 100, 200, 500, 1_000, 1_500, 2_000, 5_000, 10_000, 100_000, np.inf)

Table = list[list[str]]


class PhotoFacts(NamedTuple):
    fold: int
    """From 1."""
    view: str
    areas: Floats
    patches: int
    boxes: int


def statistics_tables(photos: Sequence[PhotoFacts]) -> Iterator[tuple[str, Table]]:
    """Each with a name for its file."""
    areas = np.concatenate([photo.areas for photo in photos])
    yield "table-1", patches_by_fold(photos)
    yield (
        "masks",
        [["Masks", "Median area", "Mean area"], [str(len(areas)), f"{np.median(areas):.0f}", f"{areas.mean():.0f}"]],
    )
    yield "mask-sizes", size_histogram(areas)
    yield "views", share_by_view(photos)


def patches_by_fold(photos: Sequence[PhotoFacts]) -> Table:
    parts = {str(fold): [each for each in photos if each.fold == fold] for fold in sorted({p.fold for p in photos})}
    rows = (
        [name, str(len(part)), str(sum(each.patches for each in part)), str(sum(each.boxes for each in part))]
        for name, part in (parts | {"sum": list(photos)}).items()
    )
    return [["Fold", "Photos", "Patches", "Boxes"], *rows]


def size_histogram(areas: Floats) -> Table:
    bins = zip(pairwise(AREA_EDGES), np.histogram(areas, AREA_EDGES)[0].tolist(), strict=True)
    rows = (
        [f"{low} to {high - 1}" if high < np.inf else f"from {low}", str(count), f"{count / len(areas):.3f}"]
        for (low, high), count in bins
    )
    return [["Mask area in pixels", "Masks", "Share"], *rows]


def share_by_view(photos: Sequence[PhotoFacts]) -> Table:
    table = [["View", "Photos", "Share of photos", "Masks"]]
    for view in sorted({photo.view for photo in photos}):
        masks = [len(photo.areas) for photo in photos if photo.view == view]
        table.append([view or "(none)", str(len(masks)), f"{len(masks) / len(photos):.3f}", str(sum(masks))])
    return table
