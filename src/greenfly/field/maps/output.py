"""Writing a map: GeoJSON, the page and the summary."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from greenfly.field.maps.grid import EARLIER, GRADE_NAMES, UNSCOUTED, FieldMap, Flags, Zone, polygons_in
from greenfly.field.maps.positions import Placed
from greenfly.field.maps.sightings import Sightings
from greenfly.field.maps.terminals import Prescription, write_for_terminals
from greenfly.io.tables import write_csv
from greenfly.report.pages import render
from greenfly.report.plots import INK, new_figure, to_svg

_COLOURS = ("#d5d7dc", "#6f7480", "#cfe9c8", "#fbee9a", "#fbb04c", "#e8582a", "#98102a")
"""Of the `GRADE_NAMES`."""
_SPRAY = "#1456d8"
_AREAS = {"field": "Field", "spray": "To spray", "not_needed": "Scouted, and not to spray", "not_scouted": "Not known"}


def write_map(
    field: FieldMap, sightings: Sightings, placed: Placed, prescription: Prescription | None, folder: Path
) -> dict[str, Any]:
    """Gives the summary."""
    unplaced = [(sightings.names[index], placed.causes[index]) for index in np.flatnonzero(placed.causes != "")]
    counts = zip(*np.unique(field.grades[field.inside | (field.photos > 0)], return_counts=True), strict=True)
    ready = prescription if prescription and prescription.is_enough_for(field) else None
    summary = {
        "hectares": field.hectares(),
        "cell_metres": field.cell,
        "cells": {GRADE_NAMES[int(grade)]: int(count) for grade, count in counts},
        "placed": len(sightings.names) - len(unplaced),
        "unplaced": dict(Counter(cause for _, cause in unplaced)),
        "unreadable": len(sightings.errors),
        "models": sorted(sightings.models - {""}),
        "days": _first_and_last(sightings, placed.causes == ""),
        "earlier_days": _first_and_last(sightings, placed.causes == EARLIER),
        "notes": sightings.notes,
        "litres_per_hectare": prescription
        and {"spray": prescription.spray, "unscouted": ready and ready.rate(Zone.UNSCOUTED)},
        "for_terminals": ready is not None,
    }
    _write_grid(field, folder / "grid.geojson")
    _write_zones(field, prescription, folder / "zones.geojson")
    if ready:
        write_for_terminals(field, ready, folder)
    write_csv(
        folder / "unplaced.csv", [("photo", "cause"), *unplaced, *((str(e), "unreadable") for e in sightings.errors)]
    )
    (folder / "summary.json").write_text(json.dumps(summary, indent=1))
    (folder / "map.html").write_text(_page(field, summary), "utf-8")
    return summary


def remarks(summary: dict[str, Any]) -> Iterator[str]:
    areas, rates = summary["hectares"], summary["litres_per_hectare"]
    sizes, shares = _sizes(areas), _shares(areas)
    yield (
        f"To spray: {sizes['spray']} of {sizes['field']} ({shares['spray']}), "
        f"from {summary['placed']:,} photos or frames in cells of {summary['cell_metres']:g} m."
    )
    if areas["not_scouted"]:
        yield (
            "Not scouted, or only in unusable photos, and so not known to be clean: "
            f"{sizes['not_scouted']} ({shares['not_scouted']})."
        )
    if summary["for_terminals"]:
        yield f"The spray zones get {rates['spray']:g} L/ha, and unscouted ground gets {rates['unscouted']:g}."
    elif rates:
        yield (
            "There is no shapefile or ISOXML task yet, since so much is not known. Choose that ground's rate: "
            f"--unscouted-rate {rates['spray']:g} sprays it, and --unscouted-rate 0 leaves it."
        )
    else:
        yield "For a shapefile and an ISOXML task, give the rate from your product's label with --rate."
    for cause, count in summary["unplaced"].items():
        yield f"Not placed, and listed in unplaced.csv: {count:,} ({cause})."
    if len(summary["models"]) > 1:
        yield f"The levels come from different models: {', '.join(summary['models'])}."
    days, earlier = (" to ".join(dict.fromkeys(summary[name])) for name in ("days", "earlier_days"))
    if days:
        yield f"The map shows {days}."
    if earlier:
        yield f"Photos of {earlier} are out of date, and count for nothing. --days sets how long a round may last."
    yield from summary["notes"]


def _sizes(hectares: Mapping[str, float]) -> dict[str, str]:
    """In square metres below a hectare, and with enough digits that no ground reads as 0."""

    def size(area: float) -> str:
        number, unit = (area, "ha") if area >= 1 or (hectares["field"] >= 1 and area >= 0.01) else (area * 1e4, "m²")
        text = f"{number:,.2f}".rstrip("0").rstrip(".") if number < 100 else f"{number:,.0f}"
        return f"{'under 0.01' if 0 < number < 0.01 else text} {unit if area or hectares['field'] < 1 else 'ha'}"

    return {name: size(area) for name, area in hectares.items()}


def _shares(hectares: Mapping[str, float]) -> dict[str, str]:
    """Whole percentages that add up to 100: those that rounding down would cut most are rounded up."""
    parts = {name: area for name, area in hectares.items() if name != "field"}
    exact = {name: 100 * area / (sum(parts.values()) or 1) for name, area in parts.items()}
    whole = {name: int(share) for name, share in exact.items()}
    for name in sorted(exact, key=lambda name: whole[name] - exact[name])[: 100 - sum(whole.values())]:
        whole[name] += 1
    ends = {0: "under 1%", 100: "over 99%"}
    return {"field": "100%"} | {
        name: ends[share] if share in ends and 0 < exact[name] < 100 - 1e-9 else f"{share}%"
        for name, share in whole.items()
    }


def _first_and_last(sightings: Sightings, chosen: Flags) -> list[str]:
    days = set(filter(None, compress(sightings.days, chosen)))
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


def _write_zones(field: FieldMap, prescription: Prescription | None, path: Path) -> None:
    """The spray zones, and unscouted ground if it gets a rate."""
    features = []
    for zone in (Zone.SPRAY, Zone.UNSCOUTED) if prescription and prescription.unscouted else (Zone.SPRAY,):
        facts = {"status": zone.name.lower(), "rate": prescription and prescription.rate(zone)}
        parts = polygons_in(field.shapes[zone])
        features += [_feature(field, part, {**facts, "area_ha": round(part.area / 1e4, 8)}) for part in parts]
    _write_features(path, features)


def _feature(field: FieldMap, polygon: shapely.Polygon, facts: dict[str, object]) -> str:
    outline = shapely.to_geojson(shapely.orient_polygons(field.in_degrees(polygon)))
    return f'{{"type":"Feature","properties":{json.dumps(facts)},"geometry":{outline}}}'


def _write_features(path: Path, features: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write('{"type":"FeatureCollection","features":[')
        file.writelines(f",\n{feature}" if index else f"\n{feature}" for index, feature in enumerate(features))
        file.write("\n]}\n")


def _page(field: FieldMap, summary: dict[str, Any]) -> str:
    sizes, shares = _sizes(summary["hectares"]), _shares(summary["hectares"])
    areas = [(title, sizes[name], shares[name]) for name, title in _AREAS.items()]
    return render("map.html", title="Spray map", areas=areas, plot=_plot(field), notes=list(remarks(summary)))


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
