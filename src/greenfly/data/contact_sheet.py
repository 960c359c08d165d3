"""Every photo of a data set in small, with its boxes, so that misplaced labels stand out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from greenfly.core.boxes import Pixels
from greenfly.core.sample import Sample
from greenfly.data.metadata import FOLDER
from greenfly.images.draw import draw_overlay, encode_jpeg
from greenfly.images.find import OUTPUT_MARKER
from greenfly.images.reduced import read_reduced

_SIDE, _GAP = 480, 8
_COLUMNS, _ROWS = 6, 5


def write_contact_sheets(samples: Sequence[Sample], labels: Sequence[str], folder: Path) -> None:
    (folder / OUTPUT_MARKER).touch()  # or the sheets would be taken for photos
    for number, start in enumerate(range(0, len(samples), _COLUMNS * _ROWS), 1):
        tiles = [_tile(sample, labels) for sample in samples[start : start + _COLUMNS * _ROWS]]
        (folder / f"contact-sheet-{number:03}.jpg").write_bytes(encode_jpeg(_sheet(tiles), 85))


def _tile(sample: Sample, labels: Sequence[str]) -> Pixels:
    pixels = read_reduced(sample.photo, _SIDE)
    scale = (pixels.shape[1] / sample.width, pixels.shape[0] / sample.height) * 2
    name = Path(sample.metadata[FOLDER], sample.photo.name).as_posix()
    return draw_overlay(
        pixels, sample.boxes.with_corners(sample.boxes.corners * scale), sample.boxes.counts(labels), name
    )


def _sheet(tiles: Sequence[Pixels]) -> Pixels:
    height, width = np.max([tile.shape[:2] for tile in tiles], axis=0) + _GAP
    rows, columns = -(-len(tiles) // _COLUMNS), min(len(tiles), _COLUMNS)
    sheet = np.full((rows * height + _GAP, columns * width + _GAP, 3), 255, np.uint8)
    for index, tile in enumerate(tiles):
        top, left = index // _COLUMNS * height + _GAP, index % _COLUMNS * width + _GAP
        sheet[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
    return sheet
