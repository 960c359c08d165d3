"""A run's scale and regions, and what they make of each photo.

The modules on regions are imported where they are used, since a plain count should not wait for Shapely.
"""

from __future__ import annotations

import hashlib
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from greenfly.batch.design import SCALE_COLUMN, Design
from greenfly.batch.scale import PX_PER_MM, Scale, board_scale, scanned_px_per_mm
from greenfly.core.boxes import Boxes, Pixels
from greenfly.core.result import Result
from greenfly.detect.counter import Counter
from greenfly.errors import GreenflyError
from greenfly.io.numbers import parse_number

if TYPE_CHECKING:
    from greenfly.batch.region_files import Drawn, Regions

_GRID = re.compile(r"(\d{1,6})\s*[x\u00d7]\s*(\d{1,6})", re.IGNORECASE)
_MOST_CELLS = 1_536  # the largest well plate
_HEADERS_READ = 200


class Part(NamedTuple):
    """A region of a photo, or all of it."""

    name: str
    result: Result
    px_per_mm: float | None
    area_cm2: float | None


@dataclass(frozen=True)
class Measuring:
    """A run's scale and regions. Its `repr` changes with anything that changes a result."""

    has_scale: bool = False
    px_per_mm: float | None = None
    board_mm: tuple[float, float] | None = None
    grid: tuple[int, int] | None = None
    drawn: Mapping[Path | None, Drawn] | None = field(default=None, repr=False)
    own_scales: Mapping[Path, float] = field(default_factory=dict, repr=False)
    digest: str = ""
    """Of the last two."""

    @classmethod
    def of(
        cls, design: Design, px_per_mm: float | None, board_mm: tuple[float, float] | None, regions: str | None
    ) -> Measuring:
        photos, grid, drawn = list(design.cells), None, None
        if regions is not None and (sides := _GRID.fullmatch(regions.strip())):
            grid = int(sides[1]), int(sides[2])
            if not 0 < math.prod(grid) <= _MOST_CELLS:
                raise GreenflyError(f"A grid has from 1 to {_MOST_CELLS:,} regions, so it cannot be {regions}.")
        elif regions is not None:
            if not regions or not Path(regions).exists():
                raise GreenflyError(f"{regions}: it is neither a grid like 2x3 nor a label file. Check --regions.")
            from greenfly.batch.region_files import read_regions

            drawn = read_regions(Path(regions), photos)
        own = {photo: _stated_scale(photo, text) for photo in photos if (text := design.of(photo).get(SCALE_COLUMN))}
        shapes = [(at, each.size, [(k, v.wkb) for k, v in each.regions.items()]) for at, each in (drawn or {}).items()]
        digest = hashlib.sha256(ascii((shapes, own)).encode()).hexdigest()
        sampled = photos[:: len(photos) // _HEADERS_READ + 1]
        has_scale = bool(px_per_mm or board_mm or own or any(map(_scanned, sampled)))
        return cls(has_scale, px_per_mm, board_mm, grid, drawn, own, digest)

    @property
    def has_regions(self) -> bool:
        return self.grid is not None or self.drawn is not None

    def scale_of(self, photo: Path, file: Path, pixels: Pixels) -> Scale | None:
        if self.board_mm and photo not in self.own_scales:
            return board_scale(pixels, self.board_mm)
        if given := self.own_scales.get(photo, self.px_per_mm):
            return Scale.even(given)
        return Scale.even(scanned, "scanner") if self.has_scale and (scanned := _scanned(file)) else None

    def regions_of(self, photo: Path, size: tuple[int, int], scale: Scale | None) -> Regions | None:
        """None for the whole photo. A board is the only region unless others are asked for, and a grid lies on it."""
        if not (self.has_regions or self.board_mm):
            return None
        from greenfly.batch.regions import grid, on_board, placed

        if self.drawn is not None:
            return placed(self.drawn.get(None) or self.drawn.get(photo), photo, size)
        if scale and scale.board_mm:
            return on_board(scale, scale.board_mm, self.grid)
        if self.grid and self.board_mm:
            raise GreenflyError(f"{photo}: no board of that shape is in sight to lay the grid on. Show all of it.")
        return grid(*size, *self.grid) if self.grid else None


def parts_of(result: Result, regions: Regions | None, scale: Scale | None, counter: Counter) -> list[Part]:
    if regions is None:
        even = scale.at(0, 0) if scale else None
        return [Part("", result, even, even and result.width * result.height / even**2 / 100)]
    from greenfly.batch.regions import extent, owners_of, result_within

    owners = owners_of(result.counted, regions)
    return [
        Part(name, result_within(result, result.counted[owners == index], shape, counter), *extent(shape, scale))
        for index, (name, shape) in enumerate(regions.items())
    ]


def region_names(boxes: Boxes, regions: Regions | None) -> list[str]:
    """For each box; empty if it lies in none."""
    if regions is None:
        return [""] * len(boxes)
    from greenfly.batch.regions import owners_of

    names = [*regions, ""]
    return [names[owner] for owner in owners_of(boxes, regions)]


def _stated_scale(photo: Path, text: str) -> float:
    with suppress(ValueError):
        if PX_PER_MM[0] <= (scale := parse_number(text)) <= PX_PER_MM[1]:
            return scale
    raise GreenflyError(f"{photo}: its {SCALE_COLUMN} is {text!r:.40}. Write a number above 0, or nothing.")


def _scanned(photo: Path) -> float | None:
    with suppress(OSError), photo.open("rb") as file:
        return scanned_px_per_mm(file)
    return None
