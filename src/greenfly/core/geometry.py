"""Areas and overlaps of corner arrays, (..., 4)."""

from itertools import pairwise

import numpy as np

from greenfly.core.boxes import Floats, Indices

_ALL_PAIRS_LIMIT = 40_000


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
    # A grid suits boxes of one size, so each pair is looked for in the grid of its larger box.
    first_rank, second_rank = _size_rank(first), _size_rank(second)
    pairs = [np.zeros(0, np.intp)]
    for rank in np.union1d(first_rank, second_rank):
        for some, others in ((first_rank == rank, second_rank <= rank), (first_rank < rank, second_rank == rank)):
            rows, columns = np.flatnonzero(some), np.flatnonzero(others)
            if not (len(rows) and len(columns)):
                continue
            # Against far smaller boxes, a finer grid gives fewer pairs that do not touch.
            smaller = min(first_rank[rows].max(), second_rank[columns].max())
            cell = 2.0**rank / (3 if smaller < rank - 2 else 1)
            row, column = _pairs_in_grid(first.take(rows, axis=0), second.take(columns, axis=0), cell)
            pairs.append(rows[row] * len(second) + columns[column])
    rows, columns = np.divmod(np.sort(np.concatenate(pairs)), len(second))
    return rows, columns


def overlaps(first: Floats, second: Floats) -> tuple[Indices, Indices, Floats]:
    """The `overlapping_pairs`, and the IoU of each."""
    rows, columns = overlapping_pairs(first, second)
    return rows, columns, iou(first.take(rows, axis=0), second.take(columns, axis=0))


def close_pairs(corners: Floats, gap: float) -> tuple[Indices, Indices]:
    """Every i < j whose boxes lie `gap` or less apart, as the crow flies."""
    grown = corners + np.array([-1, -1, 1, 1]) * (gap / 2 + 1e-6)
    rows, columns = overlapping_pairs(grown, grown)
    rows, columns = rows[rows < columns], columns[rows < columns]
    one, other = corners.take(rows, axis=0), corners.take(columns, axis=0)
    apart = np.maximum(np.maximum(one[:, :2] - other[:, 2:], other[:, :2] - one[:, 2:]), 0)
    close = apart[:, 0] ** 2 + apart[:, 1] ** 2 <= gap**2
    return rows[close], columns[close]


def group_hulls(corners: Floats, groups: Indices) -> Floats:
    """The box around each group. Groups are numbered from 0, with none left out."""
    ordered = corners[np.argsort(groups, kind="stable")]
    sizes = np.bincount(groups)
    starts = np.cumsum(sizes) - sizes
    return np.hstack([np.minimum.reduceat(ordered[:, :2], starts), np.maximum.reduceat(ordered[:, 2:], starts)])


def union_area(corners: Floats) -> float:
    """The area under one box or more."""
    rows, columns = overlapping_pairs(corners, corners)
    touching = np.isin(np.arange(len(corners)), rows[rows != columns])
    total = float(area(corners[~touching]).sum())
    left, top, right, bottom = corners[touching][np.argsort(corners[touching, 1])].T
    for start, stop in pairwise(np.unique([left, right]).tolist()):
        inside = (left <= start) & (right >= stop)
        reached = np.maximum.accumulate(bottom[inside])
        total += (stop - start) * float((reached - np.maximum(top[inside], np.append(-np.inf, reached[:-1]))).sum())
    return total


def _size_rank(corners: Floats) -> Floats:
    """The even power of two that is next above each box's long side."""
    length = np.maximum(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1])
    rank: Floats = 2 * np.ceil(np.log2(np.maximum(length, 2**-10)) / 2)
    return rank


def _pairs_in_grid(first: Floats, second: Floats, cell: float) -> tuple[Indices, Indices]:
    if len(first) < len(second):
        return _pairs_in_grid(second, first, cell)[::-1]
    first_box, first_cell = _cells_touched(first, cell)
    second_box, second_cell = _cells_touched(second, cell)
    order = np.argsort(second_cell)
    second_box, second_cell = second_box[order], second_cell[order]
    start = np.searchsorted(second_cell, first_cell)
    owner, offset = _expand(np.searchsorted(second_cell, first_cell, side="right") - start)
    rows, columns = first_box[owner], second_box[start[owner] + offset]
    one, other = first.take(rows, axis=0), second.take(columns, axis=0)  # several times quicker than indexing
    left, top = np.maximum(one[:, 0], other[:, 0]), np.maximum(one[:, 1], other[:, 1])
    touching = (left < np.minimum(one[:, 2], other[:, 2])) & (top < np.minimum(one[:, 3], other[:, 3]))
    # Two boxes may meet in several cells; the one that holds the corner of what they share reports them.
    corner_cell = _cell_key(np.floor(left / cell).astype(np.intp), np.floor(top / cell).astype(np.intp))
    once = np.flatnonzero(touching & (corner_cell == first_cell[owner]))
    return rows[once], columns[once]


def _cells_touched(corners: Floats, cell: float) -> tuple[Indices, Indices]:
    """A box index and a cell key for each grid cell that each box reaches into."""
    reach = np.floor(corners / cell).astype(np.intp)
    span = np.maximum(reach[:, 2:] - reach[:, :2] + 1, 1)
    box, offset = _expand(span[:, 0] * span[:, 1])
    down, across = np.divmod(offset, span[box, 0])
    return box, _cell_key(reach[box, 0] + across, reach[box, 1] + down)


def _cell_key(column: Indices, row: Indices) -> Indices:
    return row * 2**32 + column


def _expand(counts: Indices) -> tuple[Indices, Indices]:
    """Counts [2, 0, 1] give the owners [0, 0, 2] and the offsets [0, 1, 0]."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


def group_numbers(count: int, first: Indices, second: Indices) -> Indices:
    """A number for each of `count` things, equal for those that the pairs link, and rising with their first members."""
    leader = np.arange(count)
    while len(first):
        np.minimum.at(leader, np.maximum(first, second), np.minimum(first, second))
        while ((above := leader[leader]) != leader).any():
            leader = above
        first, second = leader[first], leader[second]
        apart = first != second
        first, second = first[apart], second[apart]
    return np.unique(leader, return_inverse=True)[1]
