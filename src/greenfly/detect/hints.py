"""Searching a picture only around hints. The windows are packed onto pages, so the network sees one shape."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from greenfly.core.boxes import Boxes, Floats, Indices, Pixels
from greenfly.core.model import RunPlan
from greenfly.detect.tiles import Span, Tile, tiles

PAGE = 512
WHOLE_PAGE = Tile(Span(0, PAGE, 0, PAGE), Span(0, PAGE, 0, PAGE))
_CONTEXT = 12  # Around a hint's box.
_RIM = 8  # A find nearer to a window's edge is cut short, or sees the window beside it.


class Page(NamedTuple):
    """One row for each window."""

    frames: Indices
    """Its corners in the picture."""
    own: Indices
    """The corners of the part that it answers for."""
    places: Indices
    """Where its top left lies on the page."""

    def cut(self, pixels: Pixels) -> Pixels:
        page = np.zeros((PAGE, PAGE, 3), np.uint8)
        for (x1, y1, x2, y2), (left, top) in zip(self.frames.tolist(), self.places.tolist(), strict=True):
            part = pixels[y1:y2, x1:x2]
            page[top : top + part.shape[0], left : left + part.shape[1]] = part
        return page

    def in_picture(self, found: Boxes) -> Boxes:
        """The page's finds that are centred in some window's own part, moved to where that came from."""
        shifts = np.tile(self.frames[:, :2] - self.places, 2)
        left, top, right, bottom = (self.own - shifts).T
        x, y = found.centres.T[:, :, None]
        find, window = np.nonzero((x >= left) & (x < right) & (y >= top) & (y < bottom))
        found = found[find]
        return found.with_corners(found.corners + shifts[window])


def pages_around(hints: Floats, width: int, height: int, plan: RunPlan) -> list[Page]:
    """Pages whose windows show each hint's corners whole."""
    windows = np.array(list(_windows(hints, width, height, plan)), np.intp).reshape(-1, 8)
    sizes = windows[:, 2:4] - windows[:, :2]
    order = np.lexsort((-sizes[:, 0], -sizes[:, 1]))
    windows, placed = windows[order], _shelved(sizes[order])
    parts = (placed[:, 0] == number for number in np.unique(placed[:, 0]))
    return [Page(windows[part, :4], windows[part, 4:], placed[part, 1:]) for part in parts]


def _windows(hints: Floats, width: int, height: int, plan: RunPlan) -> Iterator[tuple[int, ...]]:
    """A frame and an own part for each group of hints whose contexts touch."""
    marked = _marked_cells(hints, -(-width // plan.align), -(-height // plan.align), plan.align)
    groups = cv2.connectedComponentsWithStats(marked, connectivity=4)[2][1:, :4] * plan.align
    for left, top, across, down in groups.tolist():
        right, bottom = left + across, top + down
        x1, y1 = left + _RIM * (left > 0), top + _RIM * (top > 0)
        x2, y2 = right - _RIM * (right < width), bottom - _RIM * (bottom < height)
        if max(across, down) <= PAGE:
            yield left, top, right, bottom, x1, y1, x2, y2
            continue
        for x, y in tiles(across, down, replace(plan, tile=PAGE)):
            # Own parts overlap a little, as two windows may disagree on where an insect lies.
            start = max(left + x.own_start - _RIM, x1), max(top + y.own_start - _RIM, y1)
            stop = min(left + x.own_stop + _RIM, x2), min(top + y.own_stop + _RIM, y2)
            yield left + x.start, top + y.start, left + x.stop, top + y.stop, *start, *stop


def _marked_cells(hints: Floats, columns: int, rows: int, cell: int) -> Pixels:
    """Each box adds 1 from its top left and takes it off again past its other corners, so sums fill it in."""
    x1, y1 = np.floor((hints[:, :2] - _CONTEXT) / cell).clip(0, (columns, rows)).astype(np.intp).T
    x2, y2 = np.ceil((hints[:, 2:] + _CONTEXT) / cell).clip(0, (columns, rows)).astype(np.intp).T
    steps = np.zeros((rows + 1, columns + 1), np.int32)
    for y, x, sign in ((y1, x1, 1), (y1, x2, -1), (y2, x1, -1), (y2, x2, 1)):
        np.add.at(steps, (y, x), sign)
    return np.asarray(steps.cumsum(axis=0).cumsum(axis=1)[:-1, :-1] > 0, np.uint8)


def _shelved(sizes: Indices) -> Indices:
    """A page, left and top for each size, tallest first. Each takes the first shelf or page that has room."""
    placed, shelves, filled = [], list[list[int]](), list[int]()
    narrowest = sizes[:, 0].min(initial=PAGE)
    for width, height in sizes.tolist():
        shelf = next((shelf for shelf in shelves if shelf[1] + width <= PAGE), None)
        if shelf is None:
            page = next((number for number, used in enumerate(filled) if used + height <= PAGE), len(filled))
            if page == len(filled):
                filled.append(0)
            shelves.append(shelf := [page, 0, filled[page]])
            filled[page] += height
        placed.append(tuple(shelf))
        shelf[1] += width
        if shelf[1] + narrowest > PAGE:
            shelves.remove(shelf)
    return np.array(placed, np.intp).reshape(-1, 3)
