"""The reports' plots, as inline SVG."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle, groupby

import numpy as np

from greenfly.core.boxes import Floats
from greenfly.core.sample import Sample
from greenfly.evaluate.evaluation import Evaluation
from greenfly.evaluate.markup import key, text
from greenfly.evaluate.scores import JudgedPhoto

_LEFT, _TOP, _WIDTH, _HEIGHT = 58, 12, 400, 340
_COLOURS = ("#1b7a4b", "#d55e00", "#0072b2", "#cc79a7", "#e69f00", "#56b4e9", "#7b3294", "#444")
_INK = "#222"


def curves_plot(
    across: str, up: str, curves: Mapping[str, Floats], dots: Mapping[str, tuple[float, float]] | None = None
) -> str:
    """Each curve's heights are evenly spread from 0 to 1 across; NaN leaves one out. `dots` are named places."""
    colours = dict(zip(curves, cycle(_COLOURS)))
    marks = []
    for name, heights in curves.items():
        places = [_place(step / (len(heights) - 1), up) for step, up in enumerate(heights) if not math.isnan(up)]
        points = " ".join(f"{x},{y}" for x, y in places)
        marks.append(f'<polyline class="curve" stroke="{colours[name]}" points="{points}"/>')
    marks += [_dot(*place, tip, f'r="5" fill="{_INK}"') for tip, place in (dots or {}).items()]
    plot = _axes(across, up, [0, 0.2, 0.4, 0.6, 0.8, 1], marks)
    return plot + key(colours | ({"at the count threshold": _INK} if dots else {}))


def precision_recall_plot(evaluation: Evaluation) -> str:
    points = {label: evaluation.by_label[label].at_count_threshold for label in evaluation.curves}
    dots = {
        f"{label}: precision {at.precision:.2f}, recall {at.recall:.2f}": (at.recall, at.precision)
        for label, at in points.items()
        if at.precision is not None and at.recall is not None
    }
    curves = {label: curve.sampled(_WIDTH + 1) for label, curve in evaluation.curves.items()}
    return curves_plot("Recall", "Precision", curves, dots)


def counts_plot(series: Mapping[str, Mapping[Sample, JudgedPhoto]]) -> str:
    """Counted against true, with a dot for each photo and a colour for each series."""
    colours = dict(zip(series, cycle(_COLOURS)))
    counts = [
        (name, sample, len(photo.truth), len(photo.counted))
        for name, photos in series.items()
        for sample, photo in photos.items()
    ]
    ticks = _ticks(max(max(true, counted) for *_, true, counted in counts))
    marks = ['<path class="perfect" d="M{} {}L{} {}"/>'.format(*_place(0, 0), *_place(1, 1))]
    for name, sample, true, counted in counts:
        tip, style = f"{sample.photo.name}: {true} true, {counted} counted", f'r="4" fill="{colours[name]}"'
        marks.append(_dot(true / ticks[-1], counted / ticks[-1], tip, f'{style} fill-opacity="0.55"'))
    return _axes("True", "Counted", ticks, marks) + key(colours | {"counted = true": "#999"})


def series_plot(across: str, up: str, places: Floats, lines: Mapping[str, Floats]) -> str:
    """An SVG file of its own. NaN breaks a line."""
    x_ticks, y_ticks = _ticks(math.ceil(places.max())), _ticks(math.ceil(np.nanmax([*lines.values(), 0 * places])))
    marks = []
    for row, ((name, heights), colour) in enumerate(zip(lines.items(), cycle(_COLOURS))):
        points = (
            _place(x / x_ticks[-1], y / y_ticks[-1]) for x, y in zip(places.tolist(), heights.tolist(), strict=True)
        )
        runs = (list(run) for is_gap, run in groupby(points, lambda point: math.isnan(point[1])) if not is_gap)
        path = "".join("M" + "L".join(f"{x} {y}" for x, y in run) for run in runs)
        marks.append(f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        marks.append(
            f'<text x="{_LEFT + 8}" y="{_TOP + 18 + 18 * row}" text-anchor="start" fill="{colour}">{text(name)}</text>'
        )
    style = "<style>.grid { stroke: #e2e6e0 } svg { font: 13px system-ui, sans-serif; background: #fff }</style>"
    return _axes(across, text(up), x_ticks, [style, *marks], y_ticks)


def _ticks(highest: int) -> range:
    """Round numbers from 0 that reach `highest` in at most six steps."""
    magnitude = 10 ** int(math.log10(max(highest / 6, 1)))
    step = next(step * magnitude for step in (1, 2, 5, 10) if 6 * step * magnitude >= highest)
    return range(0, max(highest, 1) + step, step)


def _place(x: float, y: float) -> tuple[float, float]:
    """From shares of the two axes to the picture's coordinates."""
    return round(_LEFT + x * _WIDTH, 1), round(_TOP + (1 - y) * _HEIGHT, 1)


def _dot(x: float, y: float, tip: str, style: str) -> str:
    left, top = _place(x, y)
    return f'<circle cx="{left}" cy="{top}" {style}><title>{text(tip)}</title></circle>'


def _axes(across: str, up: str, ticks: Sequence[float], marks: Sequence[str], up_ticks: Sequence[float] = ()) -> str:
    bottom, grid, up_ticks = _TOP + _HEIGHT, [], up_ticks or ticks
    for tick in ticks:
        x, _ = _place(tick / ticks[-1], 0)
        grid.append(f'<path class="grid" d="M{x} {_TOP}V{bottom}"/><text x="{x}" y="{bottom + 18}">{tick:g}</text>')
    for tick in up_ticks:
        _, y = _place(0, tick / up_ticks[-1])
        label = f'<text x="{_LEFT - 8}" y="{y + 4}" text-anchor="end">{tick:g}</text>'
        grid.append(f'<path class="grid" d="M{_LEFT} {y}h{_WIDTH}"/>{label}')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="plot" viewBox="0 0 {_LEFT + _WIDTH + 20} {bottom + 46}" '
        'text-anchor="middle" role="img" '
        f'aria-label="{up} against {across}">{"".join([*grid, *marks])}'
        f'<text x="{_LEFT + _WIDTH / 2}" y="{bottom + 40}">{across}</text>'
        f'<text transform="translate(14 {_TOP + _HEIGHT / 2}) rotate(-90)">{up}</text></svg>'
    )
