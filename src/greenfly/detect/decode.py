"""From a graph's outputs to boxes. Every architecture gives, for each stride of its plan, two arrays:

- scores, (1, 1, rows, columns): how surely an insect is centred in each cell;
- details, (1, rows / S, columns / S, S * S * (4 + labels)): for each cell of an S x S block, row by row, its box as
  corners relative to the cell's middle, in pixels, and then a value for each label, of which the highest wins.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from greenfly.core.boxes import Boxes, Floats, Indices
from greenfly.detect.tiles import Tile

# Weak cells around a stronger one are its flanks, and there are very many. Strong ones may be a touching insect.
_PEAKS_ONLY_BELOW = 0.1


def fits_plan(outputs: Sequence[Floats], side: int, strides: Sequence[int], labels: int) -> bool:
    """Whether a graph's outputs for a square tile are as described above."""
    cells = [math.ceil(side / stride) ** 2 for stride in strides]
    return [output.size for output in outputs] == [size for count in cells for size in (count, count * (4 + labels))]


def decode_grid(scores: Floats, details: Floats, stride: int, tile: Tile, labels: Sequence[str], floor: float) -> Boxes:
    """The cells of one grid that reach `floor` and lie in the tile's own part, in the coordinates of its picture."""
    heat = scores[0, 0]
    row, column = np.divmod(np.flatnonzero(heat >= floor), heat.shape[1])
    x, y = (column + 0.5) * stride + tile.x.start, (row + 0.5) * stride + tile.y.start
    # Two tiles may disagree by a cell on where an insect lies. Both then report it, and merging keeps one.
    own = (x > tile.x.own_start - stride) & (x < tile.x.own_stop + stride)
    own &= (y > tile.y.own_start - stride) & (y < tile.y.own_stop + stride)
    if floor < _PEAKS_ONLY_BELOW:
        own &= (heat[row, column] >= _PEAKS_ONLY_BELOW) | _is_peak(heat, row, column)
    row, column, x, y = row[own], column[own], x[own], y[own]
    split = len(heat) // details.shape[1]
    blocks = details.reshape(*details.shape[1:3], split, split, 4 + len(labels))
    described = blocks[row // split, column // split, row % split, column % split]
    corners = described[:, :4] + np.stack([x, y, x, y], axis=1)
    return Boxes.of(corners, np.asarray(labels)[described[:, 4:].argmax(axis=1)], heat[row, column])


def _is_peak(heat: Floats, row: Indices, column: Indices) -> NDArray[np.bool_]:
    steps = np.array([-1, 0, 1])
    rows = (row + steps[:, None, None]).clip(0, heat.shape[0] - 1)
    columns = (column + steps[:, None]).clip(0, heat.shape[1] - 1)
    is_peak: NDArray[np.bool_] = heat[row, column] >= heat[rows, columns].max(axis=(0, 1))
    return is_peak
