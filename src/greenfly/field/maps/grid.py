"""The field in square cells within its boundary: how infested each is, and whether to spray it."""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import shapefile
import shapely
from numpy.typing import NDArray
from shapely.errors import ShapelyError
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from greenfly.core.boxes import Floats, Indices
from greenfly.core.clusters import LEVELS
from greenfly.errors import GreenflyError
from greenfly.field.maps.positions import Placed, Plane
from greenfly.field.maps.sightings import UNUSABLE, Sightings
from greenfly.io.documents import MALFORMED, cause_of, read_json

UNSCOUTED = -2
GRADE_NAMES = {UNSCOUTED: "unscouted", UNUSABLE: "unusable", **dict(enumerate(LEVELS))}
EARLIER = "from an earlier round"
MOST_CELLS = 16_000_000
FARTHEST = 5_000
"""Metres from the middle. Without a boundary, a position further off is a stray fix or another field."""

Flags = NDArray[np.bool_]


class Zone(IntEnum):
    NOT_NEEDED = 0
    SPRAY = 1
    UNSCOUTED = 2


class Zoning(NamedTuple):
    cell: float = 5.0
    buffer: float = 5.0
    spray_from: str = "cluster"
    """A level, or `cluster` for any cell that holds one or is moderate."""
    days: int = 7
    """How long a round of scouting may last. Only the newest is mapped."""


@dataclass(frozen=True, eq=False)
class FieldMap:
    """Arrays are (rows, columns), from the south-west. Shapes are in metres on the plane."""

    plane: Plane
    corner: Floats
    cell: float
    outline: BaseGeometry
    grades: NDArray[np.int8]
    photos: Indices
    zones: NDArray[np.uint8]
    inside: Flags
    """Whether each cell's middle is within the outline."""

    @cached_property
    def shapes(self) -> dict[Zone, BaseGeometry]:
        return {zone: self.shape_of(self.zones == zone) for zone in (Zone.SPRAY, Zone.NOT_NEEDED, Zone.UNSCOUTED)}

    def shape_of(self, cells: Flags) -> BaseGeometry:
        """Within the outline."""
        row, edge = np.nonzero(np.diff(cells, axis=1, prepend=False, append=False))
        runs = shapely.box(edge[::2], row[::2], edge[1::2], row[::2] + 1)
        # In whole cells, so that neighbours meet exactly.
        joined = shapely.transform(shapely.union_all(runs), lambda points: points * self.cell + self.corner)
        return shapely.MultiPolygon(polygons_in(shapely.intersection(joined, self.outline)))

    def in_degrees(self, shape: BaseGeometry) -> BaseGeometry:
        return shapely.transform(shape, lambda points: np.column_stack(self.plane.degrees(points)[::-1]))

    def hectares(self) -> dict[str, float]:
        shapes = zip(
            ("field", "spray", "not_needed", "not_scouted"), (self.outline, *self.shapes.values()), strict=True
        )
        return {name: round(shape.area / 1e4, 8) for name, shape in shapes}


def make_map(sightings: Sightings, placed: Placed, boundary: BaseGeometry | None, zoning: Zoning) -> FieldMap:
    """Whatever lies off the field, or is out of date, gets its cause in `placed`."""
    plane, outline, places = _on_plane(placed, boundary, zoning.cell)
    # Old photos still show where the field is, but no longer how it is.
    days = np.array([day.toordinal() if day else math.inf for day in sightings.days])
    newest = days.max(initial=0, where=(placed.causes == "") & np.isfinite(days))
    placed.causes[(placed.causes == "") & (days <= newest - zoning.days)] = EARLIER
    used, places, cell = placed.causes == "", places[placed.causes == ""], zoning.cell
    corner = np.array(outline.bounds[:2])
    columns, rows = (max(math.ceil(side / cell - 1e-9), 1) for side in outline.bounds[2:] - corner)
    if rows * columns > MOST_CELLS:
        raise GreenflyError(
            f"The map would have {rows * columns:,} cells, over the limit of {MOST_CELLS:,}. Raise --cell."
        )
    column, row = ((places - corner) // cell).astype(int).clip(0, (columns - 1, rows - 1)).T
    grades, photos = np.full((rows, columns), UNSCOUTED, np.int8), np.zeros((rows, columns), np.intp)
    np.maximum.at(grades, (row, column), np.array(sightings.grades, np.int8)[used])
    np.add.at(photos, (row, column), 1)

    infested = grades >= LEVELS.index("moderate" if zoning.spray_from == "cluster" else zoning.spray_from)
    marked = np.array(sightings.has_cluster) & (zoning.spray_from == "cluster")
    marked[sightings.maybe_worse] = True
    infested[row[marked[used]], column[marked[used]]] = True
    zones = np.where(grades < 0, Zone.UNSCOUTED, Zone.NOT_NEEDED).astype(np.uint8)
    zones[_within(infested, zoning.buffer / cell)] = Zone.SPRAY
    x, y = corner[0] + cell * (np.arange(columns) + 0.5), corner[1] + cell * (np.arange(rows)[:, None] + 0.5)
    inside = shapely.intersects_xy(outline, x, y)
    return FieldMap(plane, corner, cell, outline, grades, photos, zones, inside)


def _on_plane(placed: Placed, boundary: BaseGeometry | None, cell: float) -> tuple[Plane, BaseGeometry, Floats]:
    known = placed.causes == ""
    if not known.any():
        cause = f"the first has: {placed.causes[0]}" if len(known) else "there are none"
        raise GreenflyError(
            f"No photo or record can be placed ({cause}). Use photos with GPS, or check --track and the times."
        )
    middle = boundary.centroid if boundary else None
    plane = Plane(middle.y, middle.x) if middle else Plane.around(placed.lats[known], placed.lons[known])
    places = plane.metres(placed.lats, placed.lons)
    if boundary is None:
        placed.causes[known & (np.abs(places).max(axis=1) > FARTHEST)] = "far from the others"
        cells = np.floor(places[placed.causes == ""] / cell + 0.5).astype(np.int32)
        hull = cv2.convexHull(cells)[:, 0] if len(cells) else np.zeros((1, 2))
        corners = (hull[:, None] + np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2).reshape(-1, 2) * cell
        outline: BaseGeometry = shapely.multipoints(corners).convex_hull
    else:
        outline = shapely.transform(boundary, lambda points: plane.metres(points[:, 1], points[:, 0]))
        shapely.prepare(outline)
        placed.causes[known & ~shapely.intersects_xy(outline, *places.T)] = "outside the boundary"
    if not (placed.causes == "").any():
        raise GreenflyError("No photo or record lies in the field. Is the boundary this field's, with longitude first?")
    return plane, outline, places


def _within(cells: Flags, reach: float) -> Flags:
    """These cells, and those with any ground less than `reach` cells from them."""
    if not reach or not cells.any():
        return cells
    # The gap between two cells is the distance from one to the nearest of the other's neighbours.
    around = cv2.dilate(cells.view(np.uint8), np.ones((3, 3), np.uint8))
    near: Flags = cv2.distanceTransform(1 - around, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) < reach
    return near


def polygons_in(shape: BaseGeometry) -> list[shapely.Polygon]:
    return [part for part in shapely.get_parts(shape) if isinstance(part, shapely.Polygon) and part.area]


def read_boundary(file: Path) -> BaseGeometry:
    """All polygons of a GeoJSON file or a shapefile together, in WGS 84 longitude and latitude."""
    try:
        if file.suffix.lower() == ".shp":
            with file.open("rb") as stored, shapefile.Reader(shp=stored) as reader:
                content = reader.shapes().__geo_interface__
        else:
            content = read_json(file)
        outline = shapely.union_all([shapely.make_valid(shapely.force_2d(shape(each))) for each in _polygons(content)])
    except (*MALFORMED, ShapelyError, shapefile.ShapefileException, struct.error) as error:
        raise GreenflyError(f"{file}: it cannot be read ({cause_of(error)}). Give GeoJSON or a .shp file.") from error
    if not outline.area:
        raise GreenflyError(f"{file}: it holds no polygon. Export the field's outline as an area, not as a line.")
    if not shapely.box(-180, -90, 180, 90).contains(outline):
        raise GreenflyError(f"{file}: its coordinates are not degrees of longitude and latitude. Export it in WGS 84.")
    return outline


def _polygons(content: Any) -> Iterator[Any]:
    if content and content["type"] in ("Polygon", "MultiPolygon"):
        yield content
    elif content:
        for part in content.get("features") or content.get("geometries") or [content.get("geometry")]:
            yield from _polygons(part)
