"""Draw what was found on a photo, as boxes or as a heat map, so that a count can be checked by eye."""

import colorsys
import textwrap
from collections.abc import Iterator, Mapping
from itertools import chain, count
from typing import TypeAlias

import cv2
import numpy as np
import simplejpeg

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.core.kinds import with_aphids
from greenfly.images.pyramid import reduced

Colour: TypeAlias = tuple[int, int, int]

COLOURS: tuple[Colour, ...] = (
    *((255, 0, 255), (200, 255, 255), (0, 0, 210), (255, 110, 0), (130, 0, 0), (150, 150, 150)),
    *((255, 235, 0), (0, 150, 255), (0, 255, 110), (255, 170, 190), (120, 40, 190), (0, 130, 130)),
)
"""For the labels, in order. The first three differ in lightness too, so that colour-blind eyes tell them apart."""
MAX_OVERLAY_SIDE = 8192

_MIN_WIDTH = 240  # Room for the key under a tiny photo.
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_PAPER, _INK = 32, (240, 240, 240)

_HEAT_MAP_SIDE = 1024
# The share of the ground under aphids at which the colour is full. It is fixed, so that maps can be compared.
_HOTTEST = 0.5
_HEAT_CELL = 4
_HEAT_SPREAD = 1.5  # In body lengths.
_HEAT_RAMP = np.array([(255, 235, 60), (255, 120, 0), (200, 0, 40)])


def draw_overlay(pixels: Pixels, boxes: Boxes, counts: Mapping[str, int], note: str = "") -> Pixels:
    """A copy of the photo with thin boxes, and below it a margin with the counts, their colours and the note.

    The photo keeps its coordinates, unless a side is longer than `MAX_OVERLAY_SIDE`: then it is reduced to that.
    """
    full_height, full_width = pixels.shape[:2]
    scale = min(MAX_OVERLAY_SIDE / max(full_width, full_height), 1)
    width, height = max(round(full_width * scale), 1), max(round(full_height * scale), 1)
    colours = dict(
        zip(dict.fromkeys([*counts, *np.unique(boxes.labels).tolist()]), chain(COLOURS, _more_colours()), strict=False)
    )
    notes = [note, f"Drawn at {scale:.0%} of full size." if scale < 1 else ""]
    key = [(f"{label}: {number:,}", colours.get(label)) for label, number in with_aphids(counts).items()]
    margin = _margin(max(width, _MIN_WIDTH), key, notes)

    overlay = np.empty((height + len(margin), margin.shape[1], 3), np.uint8)
    overlay[height:], overlay[:height, width:] = margin, _PAPER
    photo = overlay[:height, :width]
    cv2.resize(pixels, (width, height), dst=photo, interpolation=cv2.INTER_AREA)
    # The first label is the one that matters most, so it goes on top.
    for label, colour in reversed(colours.items()):
        draw_boxes(photo, boxes.corners[boxes.labels == label] * scale, colour)
    return overlay


def draw_boxes(pixels: Pixels, corners: Floats, colour: Colour) -> None:
    """Frame each box, (N, 4), in place. Lines lie just outside it, so that they hide nothing of a tiny insect."""
    height, width = pixels.shape[:2]
    line = max(round(max(width, height) ** 0.5 / 22), 1)
    in_view = (corners[:, 2:] >= 0).all(axis=1) & (corners[:, :2] <= (width, height)).all(axis=1)
    inner = np.rint(corners[in_view]) - (0, 0, 1, 1)
    # The dark rim makes any colour show on any ground. All rims come first, so that none cuts a neighbour's line.
    for gap, ink in [(line + 1, (0, 0, 0)), *((gap, colour) for gap in range(1, line + 1))]:
        frames = np.add(inner, (-gap, -gap, gap, gap)).clip(0, (width - 1, height - 1) * 2).astype(np.int32)
        cv2.polylines(pixels, list(frames.take([0, 1, 2, 1, 2, 3, 0, 3], axis=1).reshape(-1, 4, 2)), True, ink)


def draw_heat_map(pixels: Pixels, boxes: Boxes, are_clusters: bool) -> Pixels:
    """The photo in grey, at most 1,024 px long, under yellow to red. A cluster's box counts as thickly covered."""
    small = reduced(pixels, _HEAT_MAP_SIDE)
    height, width = small.shape[:2]
    rows, columns = -(-height // _HEAT_CELL), -(-width // _HEAT_CELL)
    corners = boxes.corners * np.tile((columns / pixels.shape[1], rows / pixels.shape[0]), 2)
    share = _covered_share(corners, rows, columns).clip(0, 1) * (_HOTTEST if are_clusters else 1)
    length = float(np.median(boxes.with_corners(corners).lengths)) if len(boxes) and not are_clusters else 0
    smooth = cv2.GaussianBlur(share, (0, 0), float(np.clip(_HEAT_SPREAD * length, 1.5, max(rows, columns, 30) / 20)))
    heat = np.sqrt((smooth / _HOTTEST).clip(0, 1))
    colour = np.stack([np.interp(heat, (0.2, 0.6, 1), channel) for channel in _HEAT_RAMP.T], axis=2).astype(np.uint8)
    opacity = cv2.resize((2 * heat).clip(0, 0.65).astype(np.float32), (width, height))
    grey = cv2.cvtColor(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return np.asarray(cv2.blendLinear(cv2.resize(colour, (width, height)), grey, opacity, 1 - opacity), np.uint8)


def encode_jpeg(pixels: Pixels, quality: int = 90) -> bytes:
    """Colour is kept at full resolution, because subsampling washes thin lines out."""
    data: bytes = simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), quality, "RGB", "444")
    return data


def _more_colours() -> Iterator[Colour]:
    """Hues a golden angle apart, which never come round again."""
    for number in count():
        red, green, blue = colorsys.hsv_to_rgb(number * 0.381966 % 1, 0.6, 255 - 50 * (number % 3))
        yield round(red), round(green), round(blue)


def _margin(width: int, key: list[tuple[str, Colour | None]], notes: list[str]) -> Pixels:
    """A sum has no colour."""
    size = max(width // 55, 14)
    swatches: list[tuple[int, int, Colour]] = []
    texts: list[tuple[int, int, str]] = []
    x, y = size, 0
    for entry, colour in key:
        lines = _wrap(entry, size, width - 7 * size // 2)
        entry_width = 5 * size // 2 + max(_text_width(line, size) for line in lines)
        if not y or x + entry_width > width:
            x, y = size, y + 3 * size // 2
        swatches += [(x, y, colour)] if colour else []
        texts += [(x + bool(colour) * 3 * size // 2, y + row * 3 * size // 2, line) for row, line in enumerate(lines)]
        x, y = x + entry_width if len(lines) == 1 else width, texts[-1][1]
    for note in notes:
        for line in _wrap(note, size, width - 2 * size):
            y += 3 * size // 2
            texts.append((size, y, line))

    margin = np.full((y + 2 * size // 3, width, 3), _PAPER, np.uint8)
    for x, y, colour in swatches:
        cv2.rectangle(margin, (x, y - 5 * size // 6), (x + size, y + size // 12), colour, cv2.FILLED)
    for x, y, text in texts:
        cv2.putText(margin, text, (x, y), _FONT, size / 28, _INK, 1 + size // 28, cv2.LINE_AA)
    return margin


def _wrap(text: str, size: int, room: int) -> list[str]:
    # A file name in a foreign encoding holds surrogates, on which OpenCV crashes.
    text = "".join(letter if letter.isprintable() or letter.isspace() else "?" for letter in text)
    letters = len(text) + 1
    lines = textwrap.wrap(text, letters)
    while lines and letters > 1 and (widest := max(_text_width(line, size) for line in lines)) > room:
        letters = max(letters * room // widest, 1)
        lines = textwrap.wrap(text, letters)
    return lines


def _text_width(text: str, size: int) -> int:
    return cv2.getTextSize(text, _FONT, size / 28, 1 + size // 28)[0][0]


def _covered_share(corners: Floats, rows: int, columns: int) -> Floats:
    """Each box's corners are shared among the nearest cells, so that running sums give its exact part of every cell."""
    steps = np.zeros((rows + 2, columns + 2))
    for x, y, sign in ((0, 1, 1), (2, 1, -1), (0, 3, -1), (2, 3, 1)):
        (across, column), (down, row) = np.modf(corners[:, x].clip(0, columns)), np.modf(corners[:, y].clip(0, rows))
        for right, below in ((0, 0), (0, 1), (1, 0), (1, 1)):
            weight = (across if right else 1 - across) * (down if below else 1 - down)
            np.add.at(steps, (row.astype(int) + below, column.astype(int) + right), sign * weight)
    return steps.cumsum(axis=0).cumsum(axis=1)[:rows, :columns]
