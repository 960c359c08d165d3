"""A field's outline, from GeoJSON or a shapefile in WGS 84."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import shapefile
import shapely
from shapely.errors import ShapelyError
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from greenfly.data.formats.parse import MALFORMED, cause_of, read_json
from greenfly.errors import GreenflyError


def read_boundary(file: Path) -> BaseGeometry:
    """All its polygons together, in longitude and latitude."""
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
