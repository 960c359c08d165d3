"""Finding the insects in a picture of any size: a pyramid of tiles through one small network."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.core.plan import RunPlan
from greenfly.counting.decode import decode_grid
from greenfly.counting.merge import suppress
from greenfly.counting.tiles import Tile, tiles
from greenfly.images.pyramid import Pyramid

Network = Callable[[Pixels], Sequence[Floats]]


class Job(NamedTuple):
    """One tile of one pyramid level, and the lengths that the level reports."""

    level: Pixels
    scale: float
    tile: Tile
    min_length: float
    max_length: float


Spread = Callable[[Callable[[Job], Boxes], Iterable[Job]], Iterable[Boxes]]


def find_insects(
    photo: Pyramid, network: Network, plan: RunPlan, labels: Sequence[str], floor: float, spread: Spread = map
) -> Boxes:
    """Every find that scores `floor` or more, best first. `spread` is `map`, or an executor's."""

    def search(job: Job) -> Boxes:
        outputs = network(job.tile.cut(job.level))
        grids = zip(outputs[::2], outputs[1::2], plan.strides, strict=True)
        found = Boxes.join(decode_grid(*grid, job.tile, labels, floor) for grid in grids)
        found = found[(found.lengths >= job.min_length) & (found.lengths <= job.max_length)]
        return found.with_corners(found.corners / job.scale)

    found = Boxes.join(spread(search, _jobs(photo, plan))).clipped(photo.width, photo.height)
    return suppress(found[found.sizes.min(axis=1) * plan.scale > 1], plan.max_overlap)


def _jobs(photo: Pyramid, plan: RunPlan) -> Iterator[Job]:
    for depth in range(plan.levels):
        scale = plan.scale / 2**depth
        level = photo.at(scale)
        height, width = level.shape[:2]
        last = depth == plan.levels - 1 or max(height, width) <= plan.max_length
        lengths = (plan.min_length if depth else 0, math.inf if last else plan.max_length)
        for tile in tiles(width, height, plan):
            yield Job(level, scale, tile, *lengths)
        if last:
            return
