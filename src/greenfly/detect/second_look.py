"""Looking at each larger find again, mirrored and at another size. An insect stays one, and a leaf spot often fades."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.core.geometry import iou
from greenfly.detect.merge import best_of_each
from greenfly.detect.tiles import Spread
from greenfly.images.pyramid import Pyramid

WORTH_A_LOOK = 0.5
WEAKEST_ECHO = 0.1
_SHORTEST = 18  # Specks are too many to look at twice.
_CELL, _ACROSS = 80, 6  # Each find gets a cell of a sheet.
_SHOWN_LENGTH, _MOST_ZOOM = 46, 1.5
_SAME_INSECT = 0.4

Look = Callable[[Pixels], Boxes]


def with_second_look(found: Boxes, photo: Pyramid, scale: float, look: Look, spread: Spread = map) -> Boxes:
    """The finds, best first, with score and box averaged over both looks. `scale` is the first level's size."""
    chosen = (found.scores >= WORTH_A_LOOK) & (found.lengths * scale >= _SHORTEST)
    again = found[chosen]
    sheets = (again[at : at + _ACROSS**2] for at in range(0, len(again), _ACROSS**2))
    found = Boxes.join([found[~chosen], *spread(lambda some: _averaged(some, photo, scale, look), sheets)])
    return found[np.argsort(-found.scores, kind="stable")]


def _averaged(found: Boxes, photo: Pyramid, scale: float, look: Look) -> Boxes:
    zooms = np.minimum(_SHOWN_LENGTH / found.lengths, _MOST_ZOOM * scale)
    places = np.stack(np.divmod(np.arange(len(found)), _ACROSS)[::-1], axis=1) * _CELL
    sheet = np.zeros((places[-1, 1] + _CELL, _ACROSS * _CELL, 3), np.uint8)
    for centre, zoom, (left, top) in zip(found.centres, zooms.tolist(), places.tolist(), strict=True):
        sheet[top : top + _CELL, left : left + _CELL] = _cell(photo, centre, zoom)
    echoes = look(sheet)
    column, row = (echoes.centres // _CELL).clip(0, _ACROSS - 1).astype(np.intp).T
    owner = np.minimum(row * _ACROSS + column, len(found) - 1)
    from_middle = (echoes.corners - np.tile(places[owner] + _CELL / 2, 2))[:, [2, 1, 0, 3]] * (-1, 1, -1, 1)
    corners = from_middle / zooms[owner, None] + np.tile(found.centres[owner], 2)
    best = best_of_each(owner, echoes.scores * (iou(found.corners[owner], corners) > _SAME_INSECT))
    total, sums = found.scores.copy(), found.corners * found.scores[:, None]
    total[owner[best]] += echoes.scores[best]
    sums[owner[best]] += corners[best] * echoes.scores[best, None]
    return Boxes(sums / total[:, None], found.labels, total / 2).clipped(photo.width, photo.height)


def _cell(photo: Pyramid, centre: Floats, zoom: float) -> Pixels:
    """The photo around `centre`, mirrored, from the least level that need not be enlarged."""
    level = min(2.0 ** math.ceil(math.log2(zoom)), 1)
    left, top = np.maximum(centre * level - _CELL, 0).astype(int)
    near = photo.at(level)[top : top + 2 * _CELL, left : left + 2 * _CELL]
    stretch = np.array([-1, 1]) * zoom / level
    shift = (_CELL - 1) / 2 - stretch * (centre * level - (left, top) - 0.5)
    matrix = np.column_stack([np.diag(stretch), shift])
    return np.asarray(cv2.warpAffine(near, matrix, (_CELL, _CELL), flags=cv2.INTER_CUBIC), np.uint8)
