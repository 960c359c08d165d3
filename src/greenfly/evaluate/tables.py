"""An evaluation as tables of text, for the terminal and the report alike. A table's first row is its heading."""

from collections.abc import Iterator, Mapping

from greenfly.evaluate.bootstrap import CONFIDENCE, Estimate
from greenfly.evaluate.evaluation import Evaluation
from greenfly.evaluate.precision import SIZES
from greenfly.evaluate.scores import Scores

Table = list[list[str]]

INTERVALS = f"In brackets: the {CONFIDENCE:.0%} bootstrap interval over photos."


def figure_tables(evaluation: Evaluation) -> Iterator[Table]:
    scores = evaluation.scores
    yield _counts(scores)
    if scores.objects:
        yield from (_average_precision(scores), _operating_points(scores), _sizes(scores))


def breakdown_tables(evaluation: Evaluation) -> Iterator[Table]:
    if len(evaluation.labels) > 1:
        yield side_by_side("Label", evaluation.by_label)
    for column, groups in evaluation.by_column.items():
        yield side_by_side(column, groups)


def side_by_side(title: str, rows: Mapping[str, Scores]) -> Table:
    return [
        [title, "Photos", "True", "Counted", "AP50", "MAE", "Relative error", "Bias", "R²"],
        *(
            [
                name or "(none)",
                *(f"{number:,}" for number in (scores.photos, scores.objects, scores.counted)),
                with_interval(scores.ap50, ".2f"),
                with_interval(scores.counts.mae, ".1f"),
                with_interval(scores.counts.count_error, ".0%"),
                with_interval(scores.counts.bias, "+.0%"),
                with_interval(scores.counts.r2, ".2f"),
            ]
            for name, scores in rows.items()
        ),
    ]


def figure(value: float | None, form: str = ".3f") -> str:
    return "-" if value is None else format(value, form)


def interval(estimate: Estimate, form: str) -> str:
    return f"({estimate.interval[0]:{form}} to {estimate.interval[1]:{form}})" if estimate.interval else ""


def with_interval(estimate: Estimate, form: str) -> str:
    return f"{figure(estimate.value, form)} {interval(estimate, form)}".strip()


def _counts(scores: Scores) -> Table:
    counts = scores.counts
    estimates = [
        ("Mean absolute error (MAE)", counts.mae, ".2f"),
        ("Relative error", counts.count_error, ".1%"),
        ("Bias", counts.bias, "+.1%"),
        ("R²", counts.r2, ".3f"),
        ("Counted exactly", counts.exact, ".0%"),
    ]
    return [
        ["Counts", "", ""],
        ["Photos", f"{scores.photos:,}", ""],
        ["True objects", f"{scores.objects:,}", ""],
        ["Counted", f"{scores.counted:,}", ""],
        ["False alarms a photo", f"{scores.false_alarms_per_photo:.2f}", ""],
        *(
            [name, figure(estimate.value, form), interval(estimate, form)]
            for name, estimate, form in estimates
            if estimate.value is not None
        ),
    ]


def _average_precision(scores: Scores) -> Table:
    return [
        ["Average precision", "", ""],
        ["AP50 (COCO)", figure(scores.ap50.value), interval(scores.ap50, ".3f")],
        ["AP50-95 (COCO)", figure(scores.ap50_95), ""],
        ["AP50 (VOC 2007, 11 points)", figure(scores.ap50_voc_11_point), ""],
        ["AP50 (VOC 2012, area)", figure(scores.ap50_voc_area), ""],
    ]


def _operating_points(scores: Scores) -> Table:
    points = {
        "At the count threshold": scores.at_count_threshold,
        "At best F1": scores.at_best_f1,
        "At the curve's end": scores.at_curve_end,
    }
    return [
        ["At IoU 0.5", "Precision", "Recall", "F1", "Lowest score"],
        *([name, *map(figure, (at.precision, at.recall, at.f1, at.lowest_score))] for name, at in points.items()),
    ]


def _sizes(scores: Scores) -> Table:
    table = [["Object size", "AP50", "AP50-95"]]
    for name, (low, high) in SIZES.items():
        span = f"up to {high}" if not low else f"from {low}" if high == float("inf") else f"{low} to {high}"
        table.append([f"{name}, {span} px", figure(scores.ap50_by_size[name]), figure(scores.ap50_95_by_size[name])])
    return table
