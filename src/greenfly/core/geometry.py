"""Areas and overlaps of corner arrays, (..., 4)."""

import numpy as np

from greenfly.core.boxes import Floats, Indices

_ALL_PAIRS_LIMIT = 4096


def area(corners: Floats) -> Floats:
    return (corners[..., 2] - corners[..., 0]) * (corners[..., 3] - corners[..., 1])


def intersection(first: Floats, second: Floats) -> Floats:
    """The area shared by each pair; the two arrays broadcast."""
    width = np.minimum(first[..., 2], second[..., 2]) - np.maximum(first[..., 0], second[..., 0])
    height = np.minimum(first[..., 3], second[..., 3]) - np.maximum(first[..., 1], second[..., 1])
    shared: Floats = np.maximum(width, 0) * np.maximum(height, 0)
    return shared


def iou(first: Floats, second: Floats) -> Floats:
    """Intersection over union of each pair; the two arrays broadcast."""
    shared = intersection(first, second)
    return shared / np.maximum(area(first) + area(second) - shared, 1e-12)


def overlapping_pairs(first: Floats, second: Floats) -> tuple[Indices, Indices]:
    """Every (i, j) where first[i] and second[j] share some area, sorted, in time linear in boxes and pairs."""
    if len(first) * len(second) <= _ALL_PAIRS_LIMIT:
        rows, columns = np.nonzero(intersection(first[:, None], second[None]) > 0)
        return rows, columns
    both = np.concatenate([first, second])
    origin = both[:, :2].min(axis=0)
    sizes = np.maximum(both[:, 2:] - both[:, :2], 0)
    # Twice the root mean square side: the grid cells of all boxes then add up to a few for each box.
    cell = max(2 * float(np.sqrt(np.mean(np.square(sizes, dtype=np.float64)))), 1e-3)
    first_box, first_cell = _cells_touched(first, origin, cell)
    second_box, second_cell = _cells_touched(second, origin, cell)
    order = np.argsort(second_cell)
    second_box, second_cell = second_box[order], second_cell[order]
    start = np.searchsorted(second_cell, first_cell)
    owner, offset = _expand(np.searchsorted(second_cell, first_cell, side="right") - start)
    rows, columns = first_box[owner], second_box[start[owner] + offset]
    touching = intersection(first[rows], second[columns]) > 0
    rows, columns = np.divmod(np.unique(rows[touching] * len(second) + columns[touching]), len(second))
    return rows, columns


def _cells_touched(corners: Floats, origin: Floats, cell: float) -> tuple[Indices, Indices]:
    """A box index and a cell key for each grid cell that each box reaches into."""
    low = ((corners[:, :2] - origin) // cell).astype(np.intp)
    span = np.maximum(((corners[:, 2:] - origin) // cell).astype(np.intp) - low + 1, 1)
    box, offset = _expand(span[:, 0] * span[:, 1])
    down, across = np.divmod(offset, span[box, 0])
    return box, ((low[box, 1] + down) << 31) + low[box, 0] + across


def _expand(counts: Indices) -> tuple[Indices, Indices]:
    """Counts [2, 0, 1] give the owners [0, 0, 2] and the offsets [0, 1, 0]."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
