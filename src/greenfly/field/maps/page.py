"""A map as one page, which runs no script and loads nothing."""

import base64
import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageColor
from shapely.geometry.base import BaseGeometry

from greenfly.evaluate.markup import key, page_html, text
from greenfly.field.maps.grid import GRADE_NAMES, UNSCOUTED, FieldMap, Zone, polygons_in

_COLOURS = dict(
    zip(GRADE_NAMES, ("#d5d7dc", "#6f7480", "#cfe9c8", "#fbee9a", "#fbb04c", "#e8582a", "#98102a"), strict=True)
)
_SPRAY = "#1456d8"
_AREAS = {"field": "Field", "spray": "To spray", "not_needed": "Scouted, and not to spray", "not_scouted": "Not known"}


def map_page(field: FieldMap, notes: Sequence[str]) -> str:
    areas = field.hectares()
    cards = (
        f"<div>{title}<b>{areas[name]:,.2f} ha</b><small>{areas[name] * 1e4 / field.outline.area:.0%}</small></div>"
        for name, title in _AREAS.items()
    )
    legend = {GRADE_NAMES[grade]: colour for grade, colour in _COLOURS.items()} | {"spray zone": _SPRAY}
    body = [f'<div class="cards">{"".join(cards)}</div>', key(legend), _picture(field)]
    return page_html("Spray map", [*body, *(f"<p>{text(note)}</p>" for note in notes)])


def _picture(field: FieldMap) -> str:
    """In metres, with north up."""
    (rows, columns), (west, south) = field.grades.shape, field.corner
    width, height = columns * field.cell, rows * field.cell
    unit = max(width, height) / 50
    cells, png = Image.fromarray((field.grades[::-1] - UNSCOUTED).astype(np.uint8)), io.BytesIO()
    cells.putpalette([part for colour in _COLOURS.values() for part in ImageColor.getrgb(colour)])
    cells.save(png, "PNG")

    def path(shape: BaseGeometry) -> str:
        rings = (ring.coords for polygon in polygons_in(shape) for ring in (polygon.exterior, *polygon.interiors))
        return "".join(
            "M" + "L".join(f"{x - west:.1f} {south + height - y:.1f}" for x, y in ring) + "Z" for ring in rings
        )

    bar = 10 ** math.floor(math.log10(max(width, height) / 2))
    line, outline = 'fill-rule="evenodd" vector-effect="non-scaling-stroke" stroke-width="2"', path(field.outline)
    return (
        f'<svg viewBox="{-unit} {-unit} {max(width, 25 * unit) + 2 * unit} {height + 4 * unit}" role="img" '
        'aria-label="The field" style="width:100%;max-height:78vh">'
        f'<clipPath id="field"><path clip-rule="evenodd" d="{outline}"/></clipPath>'
        f'<image width="{width}" height="{height}" clip-path="url(#field)" preserveAspectRatio="none" '
        f'style="image-rendering:pixelated" href="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"/>'
        f'<path d="{outline}" fill="none" stroke="#222" {line}/>'
        f'<path d="{path(field.shapes[Zone.SPRAY])}" fill="{_SPRAY}" fill-opacity="0.1" stroke="{_SPRAY}" {line}/>'
        f'<g transform="translate(0 {height + 1.6 * unit})"><path d="M0 0h{bar}" stroke="#222" {line}/>'
        f'<text transform="translate({bar + unit / 2} {unit / 3}) scale({unit / 14})" font-size="14">'
        f"{bar:g} m. North is up.</text></g></svg>"
    )
