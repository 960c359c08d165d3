"""The files that a sprayer's terminal reads: a shapefile and an ISOXML task, each with a rate for the whole field."""

from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np
import shapefile
from shapely.geometry import mapping

from greenfly.field.maps.grid import FieldMap, Zone, polygons_in

MOST_UNKNOWN = 0.1
"""The share of a field that may be left unsprayed for want of photos, unless the user chose that."""

_WGS_84 = (
    'GEOGCS["GCS_WGS_1984",DATUM["D_WGS_1984",SPHEROID["WGS_1984",6378137.0,298.257223563]],'
    'PRIMEM["Greenwich",0.0],UNIT["Degree",0.0174532925199433]]'
)
# ISOXML's codes and units.
_VOLUME_PER_AREA = "0001"
_STEPS_PER_LITRE = 10_000  # Its unit is 0.01 mm³ a m².
_GRID = "GRD00001"
_OUTER, _INNER, _BOUNDARY, _OTHER_POINT, _PLANNED, _OF_RATES = "1", "2", "1", "2", "1", "2"
_BY_DEFAULT, _NO_POSITION, _OUTSIDE = "1", "2", "3"


class Prescription(NamedTuple):
    """Rates are in litres a hectare."""

    product: str
    spray: float
    unscouted: float | None
    """None until it is chosen."""

    def rate(self, zone: Zone) -> float:
        return {Zone.SPRAY: self.spray, Zone.UNSCOUTED: self.unscouted or 0.0}.get(zone, 0.0)

    def is_enough_for(self, field: FieldMap) -> bool:
        share = field.shapes[Zone.UNSCOUTED].area / field.outline.area
        return self.unscouted is not None or round(share, 6) <= MOST_UNKNOWN


def write_for_terminals(field: FieldMap, prescription: Prescription, folder: Path) -> None:
    _write_shapefile(field, prescription, folder / "zones.shp")
    _write_isoxml(field, prescription, folder / "TASKDATA")


def _write_shapefile(field: FieldMap, prescription: Prescription, path: Path) -> None:
    """Ground that needs nothing is there too, since a terminal may keep its last rate where it finds no shape."""
    with shapefile.Writer(path, shapeType=shapefile.POLYGON) as writer:
        writer.field("STATUS", "C", 10)
        writer.field("RATE", "N", 12, 3)
        writer.field("AREA_HA", "N", 12, 4)
        for zone, shape in field.shapes.items():
            for polygon in polygons_in(shape):
                writer.shape(mapping(field.in_degrees(polygon)))
                writer.record(zone.name.lower(), prescription.rate(zone), polygon.area / 1e4)
    path.with_suffix(".prj").write_text(_WGS_84)


def _write_isoxml(field: FieldMap, prescription: Prescription, folder: Path) -> None:
    """A task in ISO 11783-10, version 3. Importers skip rates that name no product, and grids of zone codes."""
    versions = {"VersionMajor": "3", "VersionMinor": "3", "DataTransferOrigin": "1"}
    root = Element(
        "ISO11783_TaskData", versions, ManagementSoftwareManufacturer="greenfly", ManagementSoftwareVersion="1"
    )
    SubElement(root, "VPN", A="VPN1", B="0", C=f"{1 / _STEPS_PER_LITRE:f}", D="1", E="l/ha")
    SubElement(root, "PDT", A="PDT1", B=prescription.product)
    part = SubElement(root, "PFD", A="PFD1", C="Field", D=str(round(field.outline.area)))
    for polygon in polygons_in(field.in_degrees(field.outline)):
        outline = SubElement(part, "PLN", A=_BOUNDARY)
        for ring in (polygon.exterior, *polygon.interiors):
            line = SubElement(outline, "LSG", A=_INNER if len(outline) else _OUTER)
            for lon, lat in ring.coords:
                SubElement(line, "PNT", A=_OTHER_POINT, C=f"{lat:.9f}", D=f"{lon:.9f}")

    steps = np.array([round(prescription.rate(zone) * _STEPS_PER_LITRE) for zone in Zone], "<i4")
    task = SubElement(
        root, "TSK", A="TSK1", B="Aphids", E="PFD1", G=_PLANNED, H=_BY_DEFAULT, I=_NO_POSITION, J=_OUTSIDE
    )
    unknown = steps[Zone.UNSCOUTED]
    for code, name, rate in (
        (_BY_DEFAULT, "Default", unknown),
        (_NO_POSITION, "No position", unknown),
        (_OUTSIDE, "Outside", 0),
    ):
        zone = SubElement(task, "TZN", A=code, B=name)
        SubElement(zone, "PDV", A=_VOLUME_PER_AREA, B=str(rate), C="PDT1", E="VPN1")
    rates = steps[np.where(field.inside | (field.photos > 0), field.zones, np.uint8(Zone.NOT_NEEDED))]
    (south,), (west,) = field.plane.degrees(field.corner[None])
    width, height = (f"{field.cell / metres:.14f}" for metres in field.plane.metres_per_degree)
    rows, columns = map(str, rates.shape)
    place = {"A": f"{south:.9f}", "B": f"{west:.9f}", "C": height, "D": width, "E": columns, "F": rows}
    # J is the zone that says of what the cells hold rates.
    SubElement(task, "GRD", place, G=_GRID, H=str(rates.nbytes), I=_OF_RATES, J=_BY_DEFAULT)

    folder.mkdir()
    indent(root)
    ElementTree(root).write(folder / "TASKDATA.XML", "UTF-8", xml_declaration=True)
    (folder / f"{_GRID}.bin").write_bytes(rates.tobytes())
