"""The pepper paper's tables and figures, from a study's runs."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

import numpy as np

from greenfly.core.model import read_model
from greenfly.core.sample import Sample
from greenfly.evaluate.evaluation import Evaluation, JudgedPhoto, evaluate
from greenfly.evaluate.evaluation_report import CURVE_POINTS, INTERVALS
from greenfly.images.read import read_photo
from greenfly.report.document import Document, ReportRow, Section, Statistic
from greenfly.report.gallery import models_side_by_side
from greenfly.report.plots import counts_plot, curves_plot
from greenfly.study.accuracy import Accuracy
from greenfly.study.pepper import (
    ABLATION,
    AGGREGATION,
    BASELINE,
    DARKNETS,
    IMPROVED,
    LIGHT,
    LOW_LIGHT,
    OURS,
    SCENE,
    TEST,
    with_conditions,
)
from greenfly.study.runs import Run, read_result, training_section
from greenfly.study.timing import tile_milliseconds

_COMPARED = (IMPROVED, BASELINE, *DARKNETS, OURS)
_ADD_ONS = {"CBAM": "cbam", "BiFPN": "bifpn", "Transformer": "transformer"}
_ALIKE = "For every model, a third of the crops are made by Mosaic and GridMask. None starts from the bundled model."


class _Judged:
    """One run, on the test photos and their darkened copies."""

    def __init__(self, run: Run, samples: Sequence[Sample]) -> None:
        self.run, self.result = run, read_result(run)
        found = self.result.found[TEST] + self.result.found[LOW_LIGHT]
        columns = (SCENE, LIGHT, AGGREGATION)
        self.evaluation: Evaluation = evaluate(samples, run.job.labels, found, self.result.thresholds, by=columns)

    @cached_property
    def accuracy(self) -> Accuracy:
        """On the real photos alone."""
        real = {sample.photo for sample in self.run.tests[TEST]}
        pairs = zip(self.evaluation.samples, self.evaluation.photos, strict=True)
        return Accuracy.of([photo for sample, photo in pairs if sample.photo in real])

    def photos_with(self, column: str, value: str) -> dict[Sample, JudgedPhoto]:
        pairs = zip(self.evaluation.samples, self.evaluation.photos, strict=True)
        return {sample: photo for sample, photo in pairs if sample.metadata[column] == value}


def pepper_report(runs: Sequence[Run], preset: str) -> Document:
    first = runs[0]
    samples = [with_conditions(sample) for part in first.tests.values() for sample in part]
    judged = {run.name: _Judged(run, samples) for run in runs}
    sections = [
        _comparison(judged),
        _ablation(judged),
        _curves(judged),
        _breakdown(judged, SCENE, "Counts against truth", lambda: "".join(_scene_pictures(judged))),
        _breakdown(judged, LIGHT, "By light level"),
        _breakdown(judged, AGGREGATION, "By aggregation level"),
        training_section({name: (one.run.job, one.result) for name, one in judged.items()}, _ALIKE),
    ]
    return Document(f"The pepper study, with the {preset} preset", list(_introduction(first)), sections)


def _introduction(run: Run) -> Iterator[str]:
    job, test = run.job, run.tests[TEST]
    (validation,) = job.validation.values()
    objects = Counter(label for sample in test for label in sample.boxes.labels.tolist())
    yield (
        f"The photos were split before anything was added: {len(job.sources[0].samples):,} to learn from, "
        f"{len(validation.samples):,} to choose count thresholds, and {len(test):,} for every figure here. These hold "
        f"{', '.join(f'{count:,} {label}' for label, count in sorted(objects.items()))}. "
        f"Models see photos at {job.scale:g} times their size."
    )
    yield (
        f"{INTERVALS} Each model was trained once, and another seed would move it further. "
        "Where the interval of a gain holds 0, the order of two rows may be chance."
    )
    if copies := len(run.tests[LOW_LIGHT]):
        yield (
            f"No scene is named as low light, so {copies} darkened copies of test photos stand in for it. They are in "
            "the tables by scene, light and aggregation, and not in Tables 2 and 3."
        )


def _figures(one: _Judged, baseline: _Judged) -> ReportRow:
    accuracy = one.accuracy
    return {
        "P": Statistic.of(accuracy.precision, ".2f"),
        "R": Statistic.of(accuracy.recall, ".2f"),
        "mAP50": Statistic.of(accuracy.map50),
        "Gain": Statistic(None) if one is baseline else Statistic.of(accuracy.gain_over(baseline.accuracy), "+.3f"),
    }


def _comparison(judged: dict[str, _Judged]) -> Section:
    run = judged[BASELINE].run
    models = {name: read_model(judged[name].run.job.out) for name in _COMPARED}
    side = models[BASELINE].plan.tile
    times = tile_milliseconds(models, read_photo(run.tests[TEST][0].photo).pixels, side)
    rows = [
        {
            "Model": name,
            **_figures(judged[name], judged[BASELINE]),
            "ms": Statistic(times[name], ".1f"),
            "Steps": judged[name].result.steps,
            "Start": judged[name].result.started_from,
        }
        for name in _COMPARED
    ]
    note = (
        f"P and R are at the best F1, and AP is the area under the curve at IoU 0.5; all are means over the labels. "
        f"Gain is mAP50 less that of {BASELINE}. ms is for a {side} px tile, pixels to boxes, on one processor core."
    )
    return Section("table-2", "Table 2: the models", [note], rows)


def _ablation(judged: dict[str, _Judged]) -> Section:
    rows = [
        {
            "Model": name,
            **{title: "yes" if name == IMPROVED or name.endswith(end) else "" for title, end in _ADD_ONS.items()},
            **_figures(judged[name], judged[BASELINE]),
            "Steps": judged[name].result.steps,
            "Start": judged[name].result.started_from,
        }
        for name in ABLATION
    ]
    return Section("table-3", "Table 3: the ablation", rows=rows)


def _curves(judged: dict[str, _Judged]) -> Section:
    curves = {
        name: np.mean([curve.sampled(CURVE_POINTS) for curve in one.accuracy.curves], axis=0)
        for name, one in judged.items()
    }
    note = "At IoU 0.5, as the mean over the labels."
    plot = partial(curves_plot, "Recall", "Precision", curves)
    return Section("curves", "Precision against recall", [note], draw=plot)


def _breakdown(judged: dict[str, _Judged], column: str, title: str, draw: Callable[[], str] | None = None) -> Section:
    rows: list[ReportRow] = []
    for value in judged[BASELINE].evaluation.by_column[column]:
        for name, one in judged.items():
            scores = one.evaluation.by_column[column][value]
            rows.append(
                {
                    column.capitalize(): value,
                    "Model": name,
                    "Photos": scores.photos,
                    "True": scores.objects,
                    "Counted": scores.counted,
                    "MAE": Statistic.of(scores.counts.mae, ".1f"),
                    "Bias": Statistic.of(scores.counts.bias, "+.0%"),
                    "mAP50": Statistic.of(Accuracy.of(list(one.photos_with(column, value).values())).map50, ".2f"),
                }
            )
    notes = [] if column == SCENE else [f"From the metadata column {column} where it is filled, and else measured."]
    return Section(f"by-{column}", title, notes, rows, draw)


def _scene_pictures(judged: dict[str, _Judged]) -> Iterator[str]:
    for scene in judged[BASELINE].evaluation.by_column[SCENE]:
        photos = {name: judged[name].photos_with(SCENE, scene) for name in _COMPARED}
        # The photo of middling count, which no model had a say in choosing.
        by_count = sorted(photos[BASELINE], key=lambda sample: len(sample.boxes))
        filled = [sample for sample in by_count if len(sample.boxes)] or by_count
        shown = filled[len(filled) // 2]
        dots = {
            name: [(sample.photo.name, len(photo.truth), len(photo.counted)) for sample, photo in own.items()]
            for name, own in photos.items()
        }
        outcomes = {name: own[shown].outcomes() for name, own in photos.items()}
        yield models_side_by_side(scene, shown, outcomes, counts_plot(dots))
