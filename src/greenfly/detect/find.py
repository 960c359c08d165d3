"""Finding the insects in a picture of any size: a pyramid of tiles through one small network."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.core.plan import RunPlan
from greenfly.detect.agreement import floor_before, takes_part, with_agreement
from greenfly.detect.company import floor_before_company, with_company
from greenfly.detect.decode import decode_grid
from greenfly.detect.detail import lacks_detail
from greenfly.detect.merge import WEAKEST_VOTERS, merged
from greenfly.detect.seams import WEAKEST_PIECE, join_at_seams
from greenfly.detect.second_look import WEAKEST_ECHO, WORTH_A_LOOK, with_second_look
from greenfly.detect.tiles import Spread, Tile, tiles
from greenfly.detect.traps import shows_a_trap
from greenfly.detect.windows import PAGE, WHOLE_PAGE, Page, pages_around
from greenfly.images.exposure import brightened
from greenfly.images.pyramid import Pyramid

_LARGE_HINTS_FROM = 0.25
_ON_TRAPS = 0.25  # Of the score that makes a hint. A lone speck has no neighbour whose window would show it.
_LONGEST_HINT = 1.3  # Of the longest find that the first level reports. It has an opinion on longer ones too.

Network = Callable[[Pixels], Sequence[Floats]]


class Job(NamedTuple):
    """One tile or page of one pyramid level."""

    level: Pixels
    scale: float
    part: Tile | Page


def find_insects(
    photo: Pyramid, network: Network, plan: RunPlan, labels: Sequence[str], floor: float, spread: Spread = map
) -> Boxes:
    """Every find that scores `floor` or more, best first."""
    needed = min(floor_before_company(floor, plan.company), WORTH_A_LOOK if plan.second_look else 1)
    useful = min(needed, WEAKEST_VOTERS[plan.merge], WEAKEST_PIECE if plan.joins_seams else 1)
    lowest = floor_before(useful, plan.agreement) if plan.agreement else useful
    if plan.brightens_to and (lit := brightened(photo.at(1), plan.brightens_to)) is not photo.at(1):
        photo = Pyramid(lit)
    scales = _scales(photo, plan)
    first_tiles = list(_tiles_of(photo.at(scales[0]), plan))
    follows_hints = plan.hints_from > 0 and len(first_tiles) > 1 and len(scales) > 1
    if follows_hints and shows_a_trap(photo.at(scales[-1])):
        plan = replace(plan, hints_from=_ON_TRAPS * plan.hints_from)

    def look(pixels: Pixels, tile: Tile = WHOLE_PAGE, least: float = WEAKEST_ECHO) -> Boxes:
        outputs = network(pixels)
        grids = zip(outputs[::2], outputs[1::2], plan.strides, strict=True)
        return Boxes.join(decode_grid(*grid, tile, labels, least) for grid in grids)

    def search(job: Job) -> Boxes:
        least = min(lowest, plan.hints_from) if follows_hints and job.scale == scales[1] else lowest
        found = look(job.part.cut(job.level), job.part if isinstance(job.part, Tile) else WHOLE_PAGE, least)
        if plan.joins_seams:
            return merged(found.clipped(*job.level.shape[1::-1]), plan, useful)
        found = job.part.in_picture(found) if isinstance(job.part, Page) else found
        return found.with_corners(found.corners / job.scale)

    def start(scale: float, parts: Iterable[Tile | Page]) -> Iterable[Boxes]:
        return spread(search, [Job(photo.at(scale), scale, part) for part in parts])

    # Every tile that needs no hints is handed out before any is waited for.
    first = [] if follows_hints else start(scales[0], first_tiles)
    further = [start(scale, _tiles_of(photo.at(scale), plan)) for scale in scales[1:]]
    if follows_hints:
        further[0] = [second := Boxes.join(further[0])]
        first = start(scales[0], _pages_or_tiles(second, scales[0], first_tiles, plan))
    if plan.joins_seams:
        found = join_at_seams(first_tiles, list(first))
        found = found.with_corners(found.corners / scales[0])
    else:
        levels = [Boxes.join(finds) for finds in (first, *further)]
        levels = [of[(of.scores >= useful) | ((of.scores >= lowest) & takes_part(of, scales[0]))] for of in levels]
        found = Boxes.join(_reported(levels, scales, plan))
    found = found[found.scores >= useful].clipped(photo.width, photo.height)
    found = found[found.sizes.min(axis=1) * scales[0] > 1]
    found = merged(found, replace(plan, merge="nms") if plan.joins_seams else plan, needed)
    found = with_second_look(found, photo, scales[0], look, spread) if plan.second_look else found
    found = with_company(found, photo.at(1), scales[0], plan.company) if plan.company else found
    return found[found.scores >= floor]


def _pages_or_tiles(second: Boxes, scale: float, whole: list[Tile], plan: RunPlan) -> Sequence[Tile | Page]:
    """The parts of the first level to search, given the second's finds: windows around them, if that is less work."""
    lengths = second.lengths * scale
    # A speck is barely seen on the second level. A larger insect is seen well, and its window costs more.
    needed = np.where(lengths < plan.min_length, plan.hints_from, _LARGE_HINTS_FROM)
    hints = second.corners[(second.scores >= needed) & (lengths < _LONGEST_HINT * plan.max_length)] * scale
    pages = pages_around(hints, whole[-1].x.own_stop, whole[-1].y.own_stop, plan)
    return pages if len(pages) * PAGE**2 < len(whole) * whole[0].x.stop * whole[0].y.stop else whole


def first_scale(photo: Pyramid, plan: RunPlan) -> float:
    first = plan.scale
    while plan.skips_empty_levels and lacks_detail(photo, first):
        first /= 2
    return first


def _scales(photo: Pyramid, plan: RunPlan) -> list[float]:
    scales = [first_scale(photo, plan)]
    while len(scales) < plan.levels and max(photo.width, photo.height) * scales[-1] > plan.max_length:
        scales.append(scales[-1] / 2)
    return scales


def _tiles_of(level: Pixels, plan: RunPlan) -> Iterator[Tile]:
    return tiles(level.shape[1], level.shape[0], plan)


def _reported(levels: Sequence[Boxes], scales: Sequence[float], plan: RunPlan) -> Iterator[Boxes]:
    """Each level's finds of the lengths that it answers for."""
    for depth, found, scale in zip(itertools.count(), levels, scales):
        lengths = found.lengths * scale
        found = found[
            ((lengths >= plan.min_length) | (depth == 0)) & ((lengths <= plan.max_length) | (scale == scales[-1]))
        ]
        others = [*levels[max(depth - 2, 0) : depth], *levels[depth + 1 : depth + 3]]
        yield with_agreement(found, others, scales[0], plan.agreement) if plan.agreement else found
