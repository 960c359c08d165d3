"""Regions on a photo: laying them out, drawing them, and each one's share of the result."""

import math
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase

import cv2
import numpy as np
import shapely

from greenfly.batch.region_files import Drawn, Regions
from greenfly.batch.scale import Scale
from greenfly.core.boxes import Boxes, Indices, Pixels
from greenfly.core.kinds import with_aphids
from greenfly.core.ranges import ALL, count_ranges, spread
from greenfly.core.result import Result
from greenfly.detect.counter import Counter
from greenfly.errors import GreenflyError


def owners_of(boxes: Boxes, regions: Regions) -> Indices:
    """For each box, the index of the first region that holds its centre, or else the number of regions."""
    owners = np.full(len(boxes), len(regions))
    found, holders = shapely.STRtree(list(regions.values())).query(shapely.points(boxes.centres), "intersects")
    np.minimum.at(owners, found, holders)
    return owners


def with_regions(pixels: Pixels, regions: Regions, boxes: Boxes) -> Pixels:
    """A copy of the photo with each region's outline, its name and the number of boxes in it."""
    drawn, thickness = pixels.copy(), max(round(max(pixels.shape) / 700), 1)
    numbers = np.bincount(owners_of(boxes, regions), minlength=len(regions))
    for (name, shape), number in zip(regions.items(), numbers, strict=False):
        rings = [np.rint(ring.coords).astype(np.int32) for ring in shapely.get_rings(shapely.get_parts(shape))]
        left, top, right, _ = shape.bounds
        size = max(min(max(pixels.shape) / 1500, (right - left) / 200), 0.4)
        text, start = f"{name}: {number}" if name else "", (round(left + 10 * size), round(top + 32 * size))
        for colour, width in (((0, 0, 0), thickness + 2), ((255, 255, 255), thickness)):
            cv2.polylines(drawn, rings, True, colour, width)
        (across, down), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, thickness)
        if text:
            cv2.rectangle(drawn, (start[0] - 2, start[1] - down - 2), (start[0] + across + 2, start[1] + 4), 0, -1)
            cv2.putText(drawn, text, start, cv2.FONT_HERSHEY_SIMPLEX, size, (255, 255, 255), thickness, cv2.LINE_AA)
    return drawn


def result_within(whole: Result, counted: Boxes, shape: shapely.Geometry, counter: Counter) -> Result:
    part = counter.recounted(whole, counted)
    ranges = count_ranges(part.counts, counter.range_widths)
    if ranges and whole.range:  # What the photo's own doubt adds to its upper end, a region has its share of.
        counts, totals = (with_aphids(each.counts) | {ALL: len(each.counted)} for each in (part, whole))
        for key, ends in ranges.items():
            if ends and (photo_ends := whole.range[key]):
                reach = (photo_ends[1] - totals[key]) * spread(counts[key]) / spread(totals[key])
                ranges[key] = ends[0], max(ends[1], counts[key] + math.floor(reach))
    if part.clusters is None:
        return replace(part, range=ranges)
    covered = shapely.union_all(shapely.box(*part.clusters.corners.T)).intersection(shape)
    cover = round(covered.area / shape.area, 7)
    level = part.level and counter.levels.level(cover, part.level != "none")
    return replace(part, range=ranges, cover=cover, level=level)


def extent(shape: shapely.Geometry, scale: Scale | None) -> tuple[float | None, float | None]:
    """Its mean scale in pixels a millimetre, and its area in cm²."""
    if scale is None:
        return None, None
    square_mm = shapely.transform(shape, scale.in_mm).area
    return math.sqrt(shape.area / square_mm), square_mm / 100


def grid(width: float, height: float, rows: int, columns: int) -> Regions:
    """Named like wells: A1 at the top left, and B1 below it."""
    xs, ys = np.linspace(0, width, columns + 1), np.linspace(0, height, rows + 1)
    return {
        f"{_letters(row)}{column + 1}": shapely.box(xs[column], ys[row], xs[column + 1], ys[row + 1])
        for row, column in np.ndindex(rows, columns)
    }


def _letters(row: int) -> str:
    return (_letters(row // 26 - 1) if row >= 26 else "") + ascii_uppercase[row % 26]


def on_board(scale: Scale, board_mm: tuple[float, float], sides: tuple[int, int] | None) -> Regions:
    """A grid that follows the board's perspective, or else the board as one region with no name."""
    regions = grid(*board_mm, *sides) if sides else {"": shapely.box(0, 0, *board_mm)}
    return {name: shapely.transform(shape, scale.in_pixels) for name, shape in regions.items()}


def placed(drawn: Drawn | None, photo: Path, size: tuple[int, int]) -> Regions:
    if drawn is None:
        raise GreenflyError(f"{photo}: no regions are drawn on it. Draw them, or leave the photo out.")
    if all(drawn.size) and drawn.size != size:
        raise GreenflyError(
            f"{photo}: it is {size[0]}x{size[1]}, but the regions in {drawn.file} were drawn on "
            f"{drawn.size[0]:g}x{drawn.size[1]:g}. Was it resized or turned?"
        )
    regions = {name: shape.intersection(shapely.box(0, 0, *size)) for name, shape in drawn.regions.items()}
    if outside := [name for name, shape in regions.items() if not shape.area]:
        raise GreenflyError(f"{photo}: the region {outside[0]} in {drawn.file} lies outside it. Draw it again.")
    return regions
