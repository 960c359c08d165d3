"""Finding the insects in a picture of any size: a pyramid of tiles through one small network."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.core.plan import RunPlan
from greenfly.counting.agreement import floor_before, takes_part, with_agreement
from greenfly.counting.decode import decode_grid
from greenfly.counting.detail import lacks_detail
from greenfly.counting.merge import WEAKEST_VOTERS, merged
from greenfly.counting.seams import WEAKEST_PIECE, join_at_seams
from greenfly.counting.tiles import Tile, tiles
from greenfly.images.pyramid import Pyramid

Network = Callable[[Pixels], Sequence[Floats]]


class Job(NamedTuple):
    """One tile of one pyramid level."""

    level: Pixels
    scale: float
    tile: Tile


Spread = Callable[[Callable[[Job], Boxes], Iterable[Job]], Iterable[Boxes]]


def find_insects(
    photo: Pyramid, network: Network, plan: RunPlan, labels: Sequence[str], floor: float, spread: Spread = map
) -> Boxes:
    """Every find that scores `floor` or more, best first. `spread` is `map`, or an executor's."""
    useful = min(floor, WEAKEST_VOTERS[plan.merge], WEAKEST_PIECE if plan.joins_seams else 1)
    lowest = floor_before(useful, plan.agreement) if plan.agreement else useful
    scales = _scales(photo, plan)

    def search(job: Job) -> Boxes:
        outputs = network(job.tile.cut(job.level))
        grids = zip(outputs[::2], outputs[1::2], plan.strides, strict=True)
        found = Boxes.join(decode_grid(*grid, job.tile, labels, lowest) for grid in grids)
        if plan.joins_seams:
            return merged(found.clipped(*job.level.shape[1::-1]), plan, useful)
        found = found.with_corners(found.corners / job.scale)
        return found[(found.scores >= useful) | takes_part(found, scales[0])]

    # Every level's tiles are handed out before any is waited for.
    searches = [spread(search, _jobs(photo.at(scale), scale, plan)) for scale in scales]
    if plan.joins_seams:
        found = join_at_seams([job.tile for job in _jobs(photo.at(scales[0]), scales[0], plan)], list(searches[0]))
        found = found.with_corners(found.corners / scales[0])
    else:
        found = Boxes.join(_reported([Boxes.join(finds) for finds in searches], scales, plan))
    found = found[found.scores >= useful].clipped(photo.width, photo.height)
    found = found[found.sizes.min(axis=1) * scales[0] > 1]
    return merged(found, replace(plan, merge="nms") if plan.joins_seams else plan, floor)


def _scales(photo: Pyramid, plan: RunPlan) -> list[float]:
    first = plan.scale
    while plan.skips_empty_levels and lacks_detail(photo, first):
        first /= 2
    scales = [first]
    while len(scales) < plan.levels and max(photo.width, photo.height) * scales[-1] > plan.max_length:
        scales.append(scales[-1] / 2)
    return scales


def _jobs(level: Pixels, scale: float, plan: RunPlan) -> Iterator[Job]:
    return (Job(level, scale, tile) for tile in tiles(level.shape[1], level.shape[0], plan))


def _reported(levels: Sequence[Boxes], scales: Sequence[float], plan: RunPlan) -> Iterator[Boxes]:
    """Each level's finds of the lengths that it answers for."""
    for depth, found, scale in zip(itertools.count(), levels, scales):
        lengths = found.lengths * scale
        found = found[
            ((lengths >= plan.min_length) | (depth == 0)) & ((lengths <= plan.max_length) | (scale == scales[-1]))
        ]
        others = [*levels[max(depth - 2, 0) : depth], *levels[depth + 1 : depth + 3]]
        yield with_agreement(found, others, scales[0], plan.agreement) if plan.agreement else found
