"""A map as one page, which runs no script and loads nothing."""

from collections.abc import Sequence

import numpy as np
import shapely

from greenfly.field.maps.grid import GRADE_NAMES, UNSCOUTED, FieldMap, Zone, polygons_in
from greenfly.report.pages import render
from greenfly.report.plots import INK, new_figure, to_svg

_COLOURS = ("#d5d7dc", "#6f7480", "#cfe9c8", "#fbee9a", "#fbb04c", "#e8582a", "#98102a")
"""Of the `GRADE_NAMES`."""
_SPRAY = "#1456d8"
_AREAS = {"field": "Field", "spray": "To spray", "not_needed": "Scouted, and not to spray", "not_scouted": "Not known"}


def map_page(field: FieldMap, notes: Sequence[str]) -> str:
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
