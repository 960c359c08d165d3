"""Detecting insects in a picture of any size: an image pyramid, cut into tiles, through one small network.

For a model of `any_camera`, first levels that hold no detail are skipped, as after a digital zoom, and a large first
level is searched only around the second level's weakest detections.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import cv2
import numpy as np

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.core.model import RunPlan
from greenfly.detect.hints import PAGE, WHOLE_PAGE, Page, pages_around
from greenfly.detect.nms import WEAKEST_VOTERS, merged
from greenfly.detect.seams import detect_across_seams
from greenfly.detect.tiles import Network, Tile, tiles
from greenfly.images.pyramid import Pyramid

HINTS_ABOVE = 4e6
"""A first level of more pixels is searched around hints. It holds three quarters of them, and most show nothing."""

_WEAKEST_SMALL_HINT, _WEAKEST_LARGE_HINT = 0.1, 0.25
_LONGEST_HINT = 1.3  # Of the longest detection that the first level reports.

BLOCK = 32  # In pixels of the coarser picture.
# In a sharp photo some block has about as much curvature at half size as at a quarter. Enlarged twice, none has half.
SHARP = 0.45
# Noise in a flat block would pass for detail. It is allowed this share of the photo's mean curvature, and JPEG's own.
NOISE_SHARE, JPEG_NOISE = 0.15, 3


def detect(
    photo: Pyramid,
    network: Network,
    plan: RunPlan,
    floor: float,
    first: float | None = None,
    hints_above: float = HINTS_ABOVE,
) -> Boxes:
    """Every detection that scores `floor` or more, best first. `first` is the first level's size, if it is known."""
    if plan.joins_seams:
        return detect_across_seams(photo, network, plan, floor, first or plan.scale)
    scales = [first or first_scale(photo, plan)]
    while len(scales) < plan.levels and max(photo.width, photo.height) * scales[-1] > plan.max_length:
        scales.append(scales[-1] / 2)
    lowest = min(floor, WEAKEST_VOTERS[plan.merge])

    def search(scale: float, least: float, parts: Iterable[Tile | Page] | None = None) -> Iterable[Boxes]:
        level = photo.at(scale)
        parts = tiles(level.shape[1], level.shape[0], plan) if parts is None else parts
        return network.map(partial(_search_part, network, level, scale, least), parts)

    # Every tile that needs no hints is handed out before any is waited for.
    if plan.any_camera and len(scales) > 1 and photo.width * photo.height * scales[0] ** 2 > hints_above:
        network = network._replace(peaks_below=WEAKEST_VOTERS["vote"])  # or a large crowd's flanks would swamp NMS
        second, *rest = search(scales[1], min(lowest, _WEAKEST_SMALL_HINT)), *(search(s, lowest) for s in scales[2:])
        hints = Boxes.join(second)
        levels = [search(scales[0], lowest, _parts_around(hints, photo.at(scales[0]), scales[0], plan)), [hints], *rest]
    else:
        levels = [search(scale, lowest) for scale in scales]
    found = Boxes.join(_own_lengths(levels, scales, plan))
    found = found[found.scores >= lowest].clipped(photo.width, photo.height)
    return merged(found[found.sizes.min(axis=1) * scales[0] > 1], plan, floor)


def first_scale(photo: Pyramid, plan: RunPlan) -> float:
    first = plan.scale
    while plan.any_camera and lacks_detail(photo, first):
        first /= 2
    return first


def lacks_detail(photo: Pyramid, scale: float) -> bool:
    """Whether halving the photo at `scale` would lose nothing, in any part of it."""
    fine, coarse = photo.at(scale / 2), photo.at(scale / 4)
    rows, columns = coarse.shape[0] // BLOCK, coarse.shape[1] // BLOCK
    if min(rows, columns) < 4:
        return False
    needed = _curvature(coarse, columns, rows)
    if needed.mean() < JPEG_NOISE:
        return False  # A blank sheet gives nothing to judge by, and its few specks may be the insects.
    needed = SHARP * (needed + NOISE_SHARE * needed.mean() + JPEG_NOISE)
    # Row by row, since most photos show their detail in the first.
    strips = np.array_split(fine, rows)
    return all((_curvature(strip, columns, 1) < row).all() for strip, row in zip(strips, needed, strict=True))


def _curvature(pixels: Pixels, columns: int, rows: int) -> Floats:
    """The mean squared Laplacian of the green channel, for each block."""
    laplacian = cv2.Laplacian(cv2.extractChannel(pixels, 1), cv2.CV_32F)
    return np.asarray(cv2.resize(np.square(laplacian), (columns, rows), interpolation=cv2.INTER_AREA), np.float32)


def _search_part(network: Network, level: Pixels, scale: float, floor: float, part: Tile | Page) -> Boxes:
    if isinstance(part, Page):
        found = part.in_picture(network.detect(part.cut(level), WHOLE_PAGE, floor))
    else:
        found = network.detect(part.cut(level), part, floor)
    return found.with_corners(found.corners / scale)


def _parts_around(second: Boxes, level: Pixels, scale: float, plan: RunPlan) -> Sequence[Tile | Page]:
    """The parts of the first level to search, given the second's detections: windows, if that is less work."""
    lengths, (height, width) = second.lengths * scale, level.shape[:2]
    # A speck is barely seen on the second level. A larger insect is seen well, and its window costs more.
    needed = np.where(lengths < plan.min_length, _WEAKEST_SMALL_HINT, _WEAKEST_LARGE_HINT)
    hints = second.corners[(second.scores >= needed) & (lengths < _LONGEST_HINT * plan.max_length)] * scale
    pages, whole = pages_around(hints, width, height, plan), list(tiles(width, height, plan))
    return pages if len(pages) * PAGE**2 < len(whole) * whole[0].x.stop * whole[0].y.stop else whole


def _own_lengths(levels: Sequence[Iterable[Boxes]], scales: Sequence[float], plan: RunPlan) -> Iterator[Boxes]:
    """Each level's detections of the lengths that it answers for."""
    for parts, scale in zip(levels, scales, strict=True):
        found = Boxes.join(parts)
        shortest = 0 if scale == scales[0] else plan.min_length
        longest = np.inf if scale == scales[-1] else plan.max_length
        yield found[(found.lengths * scale >= shortest) & (found.lengths * scale <= longest)]
