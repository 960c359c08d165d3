"""A heat map over a photo: where the aphids are thick."""

import cv2
import numpy as np

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.images.reduced import reduced

SIDE = 1024
HOTTEST = 0.5
"""The share of the ground under aphids at which the colour is full. It is fixed, so that maps can be compared."""

_CELL = 4
_SPREAD = 1.5  # In body lengths.
_RAMP = np.array([(255, 235, 60), (255, 120, 0), (200, 0, 40)])


def draw_heat_map(pixels: Pixels, boxes: Boxes, are_clusters: bool) -> Pixels:
    """The photo in grey, at most `SIDE` long, under yellow to red. A cluster's box counts as thickly covered."""
    small = reduced(pixels, SIDE)
    height, width = small.shape[:2]
    rows, columns = -(-height // _CELL), -(-width // _CELL)
    corners = boxes.corners * np.tile((columns / pixels.shape[1], rows / pixels.shape[0]), 2)
    share = _covered_share(corners, rows, columns).clip(0, 1) * (HOTTEST if are_clusters else 1)
    length = float(np.median(boxes.with_corners(corners).lengths)) if len(boxes) and not are_clusters else 0
    smooth = cv2.GaussianBlur(share, (0, 0), float(np.clip(_SPREAD * length, 1.5, max(rows, columns, 30) / 20)))
    heat = np.sqrt((smooth / HOTTEST).clip(0, 1))
    colour = np.stack([np.interp(heat, (0.2, 0.6, 1), channel) for channel in _RAMP.T], axis=2).astype(np.uint8)
    opacity = cv2.resize((2 * heat).clip(0, 0.65).astype(np.float32), (width, height))
    grey = cv2.cvtColor(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return np.asarray(cv2.blendLinear(cv2.resize(colour, (width, height)), grey, opacity, 1 - opacity), np.uint8)


def _covered_share(corners: Floats, rows: int, columns: int) -> Floats:
    """Each box's corners are shared among the nearest cells, so that running sums give its exact part of every cell."""
    steps = np.zeros((rows + 2, columns + 2))
    for x, y, sign in ((0, 1, 1), (2, 1, -1), (0, 3, -1), (2, 3, 1)):
        (across, column), (down, row) = np.modf(corners[:, x].clip(0, columns)), np.modf(corners[:, y].clip(0, rows))
        for right, below in ((0, 0), (0, 1), (1, 0), (1, 1)):
            weight = (across if right else 1 - across) * (down if below else 1 - down)
            np.add.at(steps, (row.astype(int) + below, column.astype(int) + right), sign * weight)
    return steps.cumsum(axis=0).cumsum(axis=1)[:rows, :columns]
