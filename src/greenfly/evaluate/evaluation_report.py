"""An evaluation as one HTML page, and as the tables of text that the page and the terminal share."""

import math
from collections.abc import Iterable, Iterator, Mapping

from greenfly.evaluate.bootstrap import CONFIDENCE
from greenfly.evaluate.evaluation import Evaluation, Scores
from greenfly.evaluate.precision import SIZES
from greenfly.report.document import Statistic, TextTable
from greenfly.report.gallery import mistake_crops
from greenfly.report.pages import render
from greenfly.report.plots import counts_plot, curves_plot

INTERVALS = f"In brackets: the {CONFIDENCE:.0%} bootstrap interval over photos."
CURVE_POINTS = 401
_WORST_PHOTOS = 6


def report_html(
    evaluation: Evaluation,
    *,
    title: str = "Evaluation",
    paragraphs: Iterable[str] = (),
    comparison: Mapping[str, Evaluation] | None = None,
) -> str:
    """`paragraphs` are plain text. `comparison` gives a table with a row for each model, judged on the same photos."""
    scores, counts = evaluation.scores, evaluation.scores.counts
    photos = list(zip(evaluation.samples, evaluation.photos, strict=True))
    dots = [(sample.photo.name, len(photo.truth), len(photo.counted)) for sample, photo in photos]
    plots = {"Counted against true": counts_plot({"a photo": dots})}
    if evaluation.curves:
        plots["Precision and recall at IoU 0.5"] = _precision_recall_plot(evaluation)
    outcomes = [(sample, photo.outcomes()) for sample, photo in photos]
    mistaken = [(sample, own) for sample, own in outcomes if len(own[1]) + len(own[2])]
    worst = sorted(mistaken, key=lambda pair: -sum(map(len, pair[1][1:])))[:_WORST_PHOTOS]
    return render(
        "evaluation.html",
        title=title,
        notes=[
            f"Photos: {scores.photos:,}. True objects: {scores.objects:,}. Labels: {', '.join(evaluation.labels)}.",
            *paragraphs,
        ],
        headlines={
            "Relative count error": Statistic.of(counts.count_error, ".0%"),
            "Bias": Statistic.of(counts.bias, "+.0%"),
            "Mean error a photo": Statistic.of(counts.mae, ".1f"),
            "AP50": Statistic.of(scores.ap50, ".2f"),
            "Counted exactly": Statistic.of(counts.exact, ".0%"),
        },
        intervals=INTERVALS,
        comparison=comparison and side_by_side("Model", {name: other.scores for name, other in comparison.items()}),
        plots=plots,
        tables=figure_tables(evaluation),
        breakdowns=breakdown_tables(evaluation),
        worst=[(sample.photo, mistake_crops(sample, own), *map(len, own)) for sample, own in worst],
    )


def figure_tables(evaluation: Evaluation) -> Iterator[TextTable]:
    scores = evaluation.scores
    yield _counts(scores)
    if scores.objects:
        yield from (_average_precision(scores), _operating_points(scores), _sizes(scores))


def breakdown_tables(evaluation: Evaluation) -> Iterator[TextTable]:
    if len(evaluation.labels) > 1:
        yield side_by_side("Label", evaluation.by_label)
    for column, groups in evaluation.by_column.items():
        yield side_by_side(column, groups)


def side_by_side(title: str, rows: Mapping[str, Scores]) -> TextTable:
    table = [[title, "Photos", "True", "Counted", "AP50", "MAE", "Relative error", "Bias", "R²"]]
    for name, scores in rows.items():
        totals = [f"{number:,}" for number in (scores.photos, scores.objects, scores.counted)]
        estimates = (scores.ap50, scores.counts.mae, scores.counts.count_error, scores.counts.bias, scores.counts.r2)
        statistics = map(Statistic.of, estimates, (".2f", ".1f", ".0%", "+.0%", ".2f"))
        table.append([name or "(none)", *totals, *map(str, statistics)])
    return table


def _precision_recall_plot(evaluation: Evaluation) -> str:
    points = {label: evaluation.by_label[label].at_count_threshold for label in evaluation.curves}
    dots = {
        f"{label}: precision {at.precision:.2f}, recall {at.recall:.2f}": (at.recall, at.precision)
        for label, at in points.items()
        if at.precision is not None and at.recall is not None
    }
    curves = {label: curve.sampled(CURVE_POINTS) for label, curve in evaluation.curves.items()}
    return curves_plot("Recall", "Precision", curves, dots)


def _counts(scores: Scores) -> TextTable:
    counts = scores.counts
    rows = {
        "Photos": Statistic(scores.photos, ","),
        "True objects": Statistic(scores.objects, ","),
        "Counted": Statistic(scores.counted, ","),
        "False alarms a photo": Statistic(scores.false_alarms_per_photo, ".2f"),
        "Mean absolute error (MAE)": Statistic.of(counts.mae, ".2f"),
        "Relative error": Statistic.of(counts.count_error, ".1%"),
        "Bias": Statistic.of(counts.bias, "+.1%"),
        "R²": Statistic.of(counts.r2),
        "Counted exactly": Statistic.of(counts.exact, ".0%"),
    }
    return _with_intervals("Counts", rows)


def _average_precision(scores: Scores) -> TextTable:
    rows = {
        "AP50 (COCO)": Statistic.of(scores.ap50),
        "AP50-95 (COCO)": Statistic(scores.ap50_95),
        "AP50 (VOC 2007, 11 points)": Statistic(scores.ap50_voc_11_point),
        "AP50 (VOC 2012, area)": Statistic(scores.ap50_voc_area),
    }
    return _with_intervals("Average precision", rows)


def _with_intervals(title: str, rows: Mapping[str, Statistic]) -> TextTable:
    known = ([name, each.value_text, each.interval_text] for name, each in rows.items() if each.value is not None)
    return [[title, "", ""], *known]


def _operating_points(scores: Scores) -> TextTable:
    points = {
        "At the count threshold": scores.at_count_threshold,
        "At best F1": scores.at_best_f1,
        "At the curve's end": scores.at_curve_end,
    }
    rows = (_row(name, at.precision, at.recall, at.f1, at.lowest_score) for name, at in points.items())
    return [["At IoU 0.5", "Precision", "Recall", "F1", "Lowest score"], *rows]


def _sizes(scores: Scores) -> TextTable:
    table = [["Object size", "AP50", "AP50-95"]]
    for name, (low, high) in SIZES.items():
        span = f"up to {high}" if not low else f"from {low}" if high == math.inf else f"{low} to {high}"
        table.append(_row(f"{name}, {span} px", scores.ap50_by_size[name], scores.ap50_95_by_size[name]))
    return table


def _row(name: str, *values: float | None) -> list[str]:
    return [name, *(Statistic(value).value_text for value in values)]
