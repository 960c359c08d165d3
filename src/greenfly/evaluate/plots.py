"""The report's two plots, as inline SVG."""

import math
from collections.abc import Sequence
from itertools import cycle

import numpy as np

from greenfly.evaluate.evaluation import Evaluation
from greenfly.evaluate.markup import key, text

_LEFT, _TOP, _WIDTH, _HEIGHT = 58, 12, 400, 340
_COLOURS = ("#1b7a4b", "#d55e00", "#0072b2", "#cc79a7", "#e69f00", "#56b4e9")
_INK = "#222"


def precision_recall_plot(evaluation: Evaluation) -> str:
    colours = dict(zip(evaluation.curves, cycle(_COLOURS)))
    marks = []
    for label, curve in evaluation.curves.items():
        precision = curve.sampled(_WIDTH + 1)
        points = " ".join("{},{}".format(*_place(step / _WIDTH, value)) for step, value in enumerate(precision))
        marks.append(f'<polyline class="curve" stroke="{colours[label]}" points="{points}"/>')
        at = evaluation.by_label[label].at_count_threshold
        if at.precision is not None and at.recall is not None:
            tip = f"{label}: precision {at.precision:.2f}, recall {at.recall:.2f}"
            marks.append(_dot(at.recall, at.precision, tip, f'r="5" fill="{_INK}"'))
    plot = _axes("Recall", "Precision", [0, 0.2, 0.4, 0.6, 0.8, 1], marks)
    return plot + key(colours | {"at the count threshold": _INK})


def count_plot(evaluation: Evaluation) -> str:
    counts = [(len(photo.truth), len(photo.counted)) for photo in evaluation.photos]
    ticks = _ticks(int(np.max(counts)))
    marks = ['<path class="perfect" d="M{} {}L{} {}"/>'.format(*_place(0, 0), *_place(1, 1))]
    style = f'r="4" fill="{_COLOURS[0]}" fill-opacity="0.55"'
    for sample, (true, counted) in zip(evaluation.samples, counts, strict=True):
        tip = f"{sample.photo.name}: {true} true, {counted} counted"
        marks.append(_dot(true / ticks[-1], counted / ticks[-1], tip, style))
    return _axes("True", "Counted", ticks, marks) + key({"a photo": _COLOURS[0], "counted = true": "#999"})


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


def _axes(across: str, up: str, ticks: Sequence[float], marks: Sequence[str]) -> str:
    bottom, grid = _TOP + _HEIGHT, []
    for tick in ticks:
        x, y = _place(tick / ticks[-1], tick / ticks[-1])
        grid.append(
            f'<path class="grid" d="M{x} {_TOP}V{bottom}M{_LEFT} {y}h{_WIDTH}"/>'
            f'<text x="{x}" y="{bottom + 18}">{tick:g}</text>'
            f'<text x="{_LEFT - 8}" y="{y + 4}" text-anchor="end">{tick:g}</text>'
        )
    return (
        f'<svg class="plot" viewBox="0 0 {_LEFT + _WIDTH + 20} {bottom + 46}" text-anchor="middle" role="img" '
        f'aria-label="{up} against {across}">{"".join([*grid, *marks])}'
        f'<text x="{_LEFT + _WIDTH / 2}" y="{bottom + 40}">{across}</text>'
        f'<text transform="translate(14 {_TOP + _HEIGHT / 2}) rotate(-90)">{up}</text></svg>'
    )
