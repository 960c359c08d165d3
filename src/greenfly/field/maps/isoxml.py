"""A map as an ISOXML task (ISO 11783-10, version 3): a grid of zone codes, each with its rate."""

from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np

from greenfly.field.maps.grid import FieldMap, Zone, polygons_in
from greenfly.field.maps.shapes import Rates

_VOLUME_PER_AREA = "0001"
_STEPS_PER_LITRE = 10_000  # Its unit is 0.01 mm³ a m².
_GRID = "GRD00001"
_OUTER, _INNER, _BOUNDARY, _OTHER_POINT, _PLANNED, _OF_CODES = "1", "2", "1", "2", "1", "1"


def write_isoxml(field: FieldMap, rates: Rates, folder: Path) -> None:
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
