"""A map as GeoJSON, and as a shapefile for a sprayer's terminal."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapefile
import shapely
from shapely.geometry import mapping

from greenfly.field.maps.grid import GRADE_NAMES, UNSCOUTED, FieldMap, Zone, polygons_in

_WGS_84 = (
    'GEOGCS["GCS_WGS_1984",DATUM["D_WGS_1984",SPHEROID["WGS_1984",6378137.0,298.257223563]],'
    'PRIMEM["Greenwich",0.0],UNIT["Degree",0.0174532925199433]]'
)
_STATUS = {Zone.SPRAY: "spray", Zone.NOT_SCOUTED: "unscouted"}


class Rates(NamedTuple):
    """In litres a hectare."""

    spray: float
    unscouted: float = 0.0

    def of(self, zone: Zone) -> float:
        return {Zone.SPRAY: self.spray, Zone.NOT_SCOUTED: self.unscouted}.get(zone, 0.0)


def write_grid(field: FieldMap, path: Path) -> None:
    """A square for each cell that has a photo, and the rest of the field as unscouted."""
    lats = field.plane.degrees(field.corner + field.cell * np.arange(len(field.grades) + 1)[:, None])[0]
    lons = field.plane.degrees(field.corner + field.cell * np.arange(field.grades.shape[1] + 1)[:, None])[1]
    ys, xs = ([f"{value:.8f}" for value in values.tolist()] for values in (lats, lons))
    seen = field.grades != UNSCOUTED

    def features() -> Iterator[str]:
        # Written by hand, since there may be a million.
        for row, column, grade, photos in np.column_stack(
            [*np.nonzero(seen), field.grades[seen], field.photos[seen]]
        ).tolist():
            west, east, south, north = xs[column], xs[column + 1], ys[row], ys[row + 1]
            yield (
                f'{{"type":"Feature","properties":{{"level":"{GRADE_NAMES[grade]}","photos":{photos}}},'
                f'"geometry":{{"type":"Polygon","coordinates":[[[{west},{south}],[{east},{south}],[{east},{north}],'
                f"[{west},{north}],[{west},{south}]]]}}}}"
            )
        for polygon in polygons_in(field.shape_of(~seen)):
            yield _feature(field, polygon, {"level": GRADE_NAMES[UNSCOUTED], "photos": 0})

    _write_features(path, features())


def write_zones(field: FieldMap, rates: Rates | None, folder: Path) -> None:
    """The spray zones, and unscouted ground if it gets a rate. The shapefile needs the rates."""
    zones = [
        (polygon, {"status": status, "rate": rates and rates.of(zone), "area_ha": round(polygon.area / 1e4, 4)})
        for zone, status in _STATUS.items()
        if zone == Zone.SPRAY or (rates and rates.unscouted)
        for polygon in polygons_in(field.shapes[zone])
    ]
    _write_features(folder / "zones.geojson", (_feature(field, *zone) for zone in zones))
    if rates is None:
        return
    with shapefile.Writer(folder / "zones.shp", shapeType=shapefile.POLYGON) as writer:
        writer.field("STATUS", "C", 10)
        writer.field("RATE", "N", 12, 3)
        writer.field("AREA_HA", "N", 12, 4)
        for polygon, facts in zones:
            writer.shape(mapping(field.in_degrees(polygon)))
            writer.record(*facts.values())
    (folder / "zones.prj").write_text(_WGS_84)


def _feature(field: FieldMap, polygon: shapely.Polygon, facts: dict[str, object]) -> str:
    outline = shapely.to_geojson(shapely.orient_polygons(field.in_degrees(polygon)))
    return f'{{"type":"Feature","properties":{json.dumps(facts)},"geometry":{outline}}}'


def _write_features(path: Path, features: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write('{"type":"FeatureCollection","features":[')
        file.writelines(f"{',' * bool(index)}\n{feature}" for index, feature in enumerate(features))
        file.write("\n]}\n")
