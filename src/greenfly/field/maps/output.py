"""Writing a map in every format, with its summary."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from greenfly.field.maps.grid import GRADE_NAMES, FieldMap
from greenfly.field.maps.isoxml import write_isoxml
from greenfly.field.maps.page import map_page
from greenfly.field.maps.placing import Placed
from greenfly.field.maps.shapes import Rates, write_grid, write_zones
from greenfly.field.maps.sightings import Sightings
from greenfly.io.tables import write_csv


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
        "litres_per_hectare": rates and rates._asdict(),
    }
    write_grid(field, folder / "grid.geojson")
    write_zones(field, rates, folder)
    if rates:
        write_isoxml(field, rates, folder / "TASKDATA")
    write_csv(
        folder / "unplaced.csv", [("photo", "cause"), *unplaced, *((str(e), "unreadable") for e in sightings.errors)]
    )
    (folder / "summary.json").write_text(json.dumps(summary, indent=1))
    (folder / "map.html").write_text(map_page(field, list(remarks(summary))), "utf-8")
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
