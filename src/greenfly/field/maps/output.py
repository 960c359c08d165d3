"""Writing a map: GeoJSON, a shapefile and an ISOXML task for a sprayer's terminal, the page and the summary."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np
import shapefile
import shapely
from shapely.geometry import mapping

from greenfly.field.maps.grid import GRADE_NAMES, UNSCOUTED, FieldMap, Zone, polygons_in
from greenfly.field.maps.positions import Placed
from greenfly.field.maps.sightings import Sightings
from greenfly.io.tables import write_csv
from greenfly.report.pages import render
from greenfly.report.plots import INK, new_figure, to_svg

_WGS_84 = (
    'GEOGCS["GCS_WGS_1984",DATUM["D_WGS_1984",SPHEROID["WGS_1984",6378137.0,298.257223563]],'
    'PRIMEM["Greenwich",0.0],UNIT["Degree",0.0174532925199433]]'
)
_STATUS = {Zone.SPRAY: "spray", Zone.NOT_SCOUTED: "unscouted"}
_COLOURS = ("#d5d7dc", "#6f7480", "#cfe9c8", "#fbee9a", "#fbb04c", "#e8582a", "#98102a")
"""Of the `GRADE_NAMES`."""
_ONE_ROUND = 7  # days
_SPRAY = "#1456d8"
_AREAS = {"field": "Field", "spray": "To spray", "not_needed": "Scouted, and not to spray", "not_scouted": "Not known"}
# ISOXML's codes and units.
_VOLUME_PER_AREA = "0001"
_STEPS_PER_LITRE = 10_000  # Its unit is 0.01 mm³ a m².
_GRID = "GRD00001"
_OUTER, _INNER, _BOUNDARY, _OTHER_POINT, _PLANNED, _OF_CODES = "1", "2", "1", "2", "1", "1"


class Rates(NamedTuple):
    """In litres a hectare."""

    spray: float
    unscouted: float = 0.0

    def of(self, zone: Zone) -> float:
        return {Zone.SPRAY: self.spray, Zone.NOT_SCOUTED: self.unscouted}.get(zone, 0.0)


def write_map(
    field: FieldMap, sightings: Sightings, placed: Placed, rates: Rates | None, folder: Path
) -> dict[str, Any]:
    """Gives the summary."""
    unplaced = [(sightings.names[index], placed.causes[index]) for index in np.flatnonzero(placed.causes != "")]
    counts = zip(*np.unique(field.grades[field.inside | (field.photos > 0)], return_counts=True), strict=True)
    summary = {
        "hectares": field.hectares(),
        "cell_metres": field.cell,
        "cells": {GRADE_NAMES[int(grade)]: int(count) for grade, count in counts},
        "placed": len(sightings.names) - len(unplaced),
        "unplaced": dict(Counter(cause for _, cause in unplaced)),
        "unreadable": len(sightings.errors),
        "models": sorted(sightings.models - {""}),
        "days": _first_and_last(sightings.days),
        "notes": sightings.notes,
        "litres_per_hectare": rates and rates._asdict(),
    }
    _write_grid(field, folder / "grid.geojson")
    _write_zones(field, rates, folder)
    if rates:
        _write_isoxml(field, rates, folder / "TASKDATA")
    write_csv(
        folder / "unplaced.csv", [("photo", "cause"), *unplaced, *((str(e), "unreadable") for e in sightings.errors)]
    )
    (folder / "summary.json").write_text(json.dumps(summary, indent=1))
    (folder / "map.html").write_text(_page(field, list(remarks(summary))), "utf-8")
    return summary


def remarks(summary: dict[str, Any]) -> Iterator[str]:
    areas, rates = summary["hectares"], summary["litres_per_hectare"]
    spray, whole = areas["spray"], max(areas["field"], 1e-4)
    yield (
        f"To spray: {spray:,.4g} of {whole:,.4g} ha ({spray / whole:.0%}), "
        f"from {summary['placed']:,} photos or frames in cells of {summary['cell_metres']:g} m."
    )
    if areas["not_scouted"]:
        yield f"Not scouted, or only in unusable photos, and so not known to be clean: {areas['not_scouted']:,.4g} ha."
    if rates:
        yield f"The spray zones get {rates['spray']:g} L/ha, and unscouted ground gets {rates['unscouted']:g}."
    else:
        yield "For a shapefile and an ISOXML task, give the rate from your product's label with --rate."
    for cause, count in summary["unplaced"].items():
        yield f"Not placed, and listed in unplaced.csv: {count:,} ({cause})."
    if len(summary["models"]) > 1:
        yield f"The levels come from different models: {', '.join(summary['models'])}."
    first, last = map(date.fromisoformat, summary["days"] or [str(date.min)] * 2)
    if (span := (last - first).days) >= _ONE_ROUND:
        yield (
            f"The photos span {span} days, from {first} to {last}, and each cell shows its worst on any of them. "
            f"For one round, map a counts.csv with --where date={last}."
        )
    yield from summary["notes"]


def _first_and_last(texts: Iterable[str]) -> list[str]:
    days = []
    for text in texts:
        with suppress(ValueError):
            days.append(date.fromisoformat(text))
    return [str(min(days)), str(max(days))] if days else []


def _write_grid(field: FieldMap, path: Path) -> None:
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


def _write_zones(field: FieldMap, rates: Rates | None, folder: Path) -> None:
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
        file.writelines(f",\n{feature}" if index else f"\n{feature}" for index, feature in enumerate(features))
        file.write("\n]}\n")


def _write_isoxml(field: FieldMap, rates: Rates, folder: Path) -> None:
    """A task in ISO 11783-10, version 3: a grid of zone codes, each with its rate."""
    versions = {"VersionMajor": "3", "VersionMinor": "3", "DataTransferOrigin": "1"}
    root = Element(
        "ISO11783_TaskData", versions, ManagementSoftwareManufacturer="greenfly", ManagementSoftwareVersion="1"
    )
    part = SubElement(root, "PFD", A="PFD1", C="Field", D=str(round(field.outline.area)))
    for polygon in polygons_in(field.in_degrees(field.outline)):
        outline = SubElement(part, "PLN", A=_BOUNDARY)
        for ring in (polygon.exterior, *polygon.interiors):
            line = SubElement(outline, "LSG", A=_INNER if len(outline) else _OUTER)
            for lon, lat in ring.coords:
                SubElement(line, "PNT", A=_OTHER_POINT, C=f"{lat:.9f}", D=f"{lon:.9f}")

    # H, I and J: the zones by default, without a position, and outside the field.
    unknown, outside = str(Zone.NOT_SCOUTED.value), str(Zone.OUTSIDE.value)
    task = SubElement(root, "TSK", A="TSK1", B="Aphids", E="PFD1", G=_PLANNED, H=unknown, I=unknown, J=outside)
    for zone in Zone:
        treatment = SubElement(task, "TZN", A=str(zone.value), B=zone.name.replace("_", " ").capitalize())
        SubElement(treatment, "PDV", A=_VOLUME_PER_AREA, B=str(round(rates.of(zone) * _STEPS_PER_LITRE)))
    (south,), (west,) = field.plane.degrees(field.corner[None])
    width, height = (f"{field.cell / metres:.14f}" for metres in field.plane.metres_per_degree)
    rows, columns = map(str, field.zones.shape)
    SubElement(
        task, "GRD", A=f"{south:.9f}", B=f"{west:.9f}", C=height, D=width, E=columns, F=rows, G=_GRID, I=_OF_CODES
    )

    folder.mkdir()
    indent(root)
    ElementTree(root).write(folder / "TASKDATA.XML", "UTF-8", xml_declaration=True)
    codes = np.where(field.inside | (field.photos > 0), field.zones, Zone.OUTSIDE).astype(np.uint8)
    (folder / f"{_GRID}.BIN").write_bytes(codes.tobytes())


def _page(field: FieldMap, notes: Sequence[str]) -> str:
    hectares = field.hectares()
    areas = [(title, hectares[name], hectares[name] * 1e4 / field.outline.area) for name, title in _AREAS.items()]
    return render("map.html", title="Spray map", areas=areas, plot=_plot(field), notes=notes)


def _plot(field: FieldMap) -> str:
    """In metres from the south-west corner, with north up."""
    from matplotlib.colors import to_rgba_array
    from matplotlib.patches import Patch, PathPatch
    from matplotlib.path import Path

    def path(shape: shapely.Geometry) -> Path:
        # A ring is a hole only if it runs against its polygon's outer ring.
        rings = shapely.get_rings(shapely.orient_polygons(polygons_in(shape)))
        return Path.make_compound_path(*(Path(np.array(ring.coords) - field.corner, closed=True) for ring in rings))

    height, width = np.multiply(field.grades.shape, field.cell).tolist()
    with new_figure(1000, min(max(940 * height / width, 120), 620) + 90) as figure:
        axes = figure.add_subplot(xlabel="Metres east", ylabel="Metres north")
        cells = (255 * to_rgba_array(_COLOURS)).round().astype(np.uint8)[field.grades - UNSCOUTED]
        image = axes.imshow(cells, origin="lower", extent=(0, width, 0, height), interpolation="none")
        outline = PathPatch(path(field.outline), fill=False, color=INK, linewidth=1.5)
        spray = PathPatch(path(field.shapes[Zone.SPRAY]), facecolor=(_SPRAY, 0.1), edgecolor=_SPRAY, linewidth=1.5)
        axes.add_artist(outline)
        axes.add_artist(spray)
        image.set_clip_path(outline)
        margin = max(width, height) / 100
        axes.set(xlim=(-margin, width + margin), ylim=(-margin, height + margin))
        axes.grid(False)
        swatches = [*(Patch(color=colour) for colour in _COLOURS), spray]
        figure.legend(swatches, [*GRADE_NAMES.values(), "spray zone"], loc="outside upper center", ncols=len(swatches))
        return to_svg(figure, "The field", {}, standalone=False)
