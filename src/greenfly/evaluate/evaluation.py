"""A model's finds on labelled photos, judged: AP and count errors, in all, by label and by metadata column."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from greenfly.core.boxes import Boxes, Floats, Indices
from greenfly.core.kinds import APHID, aphid_labels
from greenfly.core.ranges import ALL
from greenfly.core.sample import Sample
from greenfly.data.metadata import column_values
from greenfly.detect.nms import above_thresholds
from greenfly.errors import GreenflyError
from greenfly.evaluate.bootstrap import Estimate, resamples
from greenfly.evaluate.precision import (
    COCO_IOUS,
    MIN_IOU,
    SIZES,
    UNMATCHED,
    Curve,
    OperatingPoint,
    Overlaps,
    best_f1,
    coco_ap,
    label_curves,
    mean,
    resampled_ap,
)

SCORE_FLOOR = 0.02
"""Finds down to this score make the precision-recall curve."""


@dataclass(frozen=True, eq=False)
class JudgedPhoto:
    """One photo's true objects, all its finds, and those among them that are counted."""

    truth: Boxes
    found: Boxes
    counted: Boxes

    def of_label(self, label: str) -> "JudgedPhoto":
        return JudgedPhoto(*(boxes[boxes.labels == label] for boxes in (self.truth, self.found, self.counted)))

    def outcomes(self) -> tuple[Boxes, Boxes, Boxes]:
        """The hits, the misses and the false alarms of the count."""
        overlaps = Overlaps.of([self.counted], [self.truth])
        matched = overlaps.match()
        missed = ~np.isin(np.arange(len(self.truth)), matched)
        return overlaps.found[matched != UNMATCHED], overlaps.truth[missed], overlaps.found[matched == UNMATCHED]


@dataclass(frozen=True)
class CountErrors:
    mae: Estimate
    """The mean absolute error, in objects a photo."""
    count_error: Estimate
    """The sum of absolute errors over the sum of true counts."""
    bias: Estimate
    """The sum of signed errors over the sum of true counts. Below 0, the model counts too few."""
    r2: Estimate
    """One less the squared errors over the true counts' variance: about the line counted = true, not a fitted one."""
    exact: Estimate
    """The share of photos that are counted exactly."""

    @classmethod
    def of(cls, counted: Indices, true: Indices) -> "CountErrors":
        error = counted - true
        terms = np.array([np.abs(error), error, error**2, error == 0, true, true**2], np.float64)
        drawn = [_count_errors(terms @ draws, len(true)) for draws in resamples(len(true))]
        whole = _count_errors(terms.sum(axis=1), len(true))
        return cls(**{name: Estimate.of(value, (draw[name] for draw in drawn)) for name, value in whole.items()})


@dataclass(frozen=True)
class Scores:
    """An AP is None where there is no true object. The counts and the operating points add the labels together."""

    photos: int
    objects: int
    counted: int
    ap50: Estimate
    ap50_95: float | None
    ap50_voc_11_point: float | None
    ap50_voc_area: float | None
    ap50_by_size: dict[str, float | None]
    ap50_95_by_size: dict[str, float | None]
    at_count_threshold: OperatingPoint
    at_best_f1: OperatingPoint
    at_curve_end: OperatingPoint
    counts: CountErrors
    false_alarms_per_photo: float


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`photos` runs parallel to `samples`. `by_column` holds the figures for each value of each column."""

    labels: tuple[str, ...]
    samples: Sequence[Sample]
    photos: Sequence[JudgedPhoto]
    scores: Scores
    curves: dict[str, Curve]
    by_label: dict[str, Scores]
    by_column: dict[str, dict[str, Scores]]

    def headline(self) -> dict[str, float]:
        """The few figures for a model's card. Those that need a true object are left out if there is none."""
        counts = self.scores.counts
        figures = {
            "photos": self.scores.photos,
            "ap50": self.scores.ap50.value,
            "count_error": counts.count_error.value,
            "bias": counts.bias.value,
            "mae": counts.mae.value,
            "exact": counts.exact.value,
        }
        return {name: round(value, 3) for name, value in figures.items() if value is not None}

    def to_record(self) -> dict[str, Any]:
        """Every figure, ready for JSON."""
        return {
            "labels": list(self.labels),
            **asdict(self.scores),
            "by_label": _records(self.by_label),
            "by_column": {column: _records(groups) for column, groups in self.by_column.items()},
            "by_photo": [
                {"photo": str(sample.photo), "true": len(photo.truth), "counted": len(photo.counted)}
                for sample, photo in zip(self.samples, self.photos, strict=True)
            ],
        }


def evaluate(
    samples: Sequence[Sample],
    labels: Sequence[str],
    found: Sequence[Boxes],
    thresholds: Mapping[str, float],
    *,
    any_label: bool = False,
    by: Sequence[str] = (),
    counted: Sequence[Boxes] | None = None,
) -> Evaluation:
    """Judge each photo's finds, down to `SCORE_FLOOR`, on those of the data's `labels` that the model has too.

    `any_label` pools every label of both instead. `by` names metadata columns to break the figures down by.
    A kind of aphid that only one of the two tells apart is scored as `aphid`.
    Other finds of a label that nobody sought in their photo are ignored, as is a photo where none was sought.
    `counted` is what each photo counts, where that is not simply what reaches the thresholds.
    """
    if not samples:
        raise GreenflyError("There are no labelled photos to evaluate on.")
    scored = scored_labels(samples, labels, tuple(thresholds), any_label)

    def kept(boxes: Boxes, sought: Sequence[str]) -> Boxes:
        if any_label:
            return Boxes.of(boxes.corners, ALL, boxes.scores)
        if APHID in sought:
            is_unsorted = boxes.are_aphids & ~np.isin(boxes.labels, sought)
            boxes = Boxes(boxes.corners, np.where(is_unsorted, APHID, boxes.labels), boxes.scores)
        return boxes[[index for index, label in enumerate(boxes.labels.tolist()) if label in sought]]

    judged = []
    counted = counted or [above_thresholds(finds, dict(thresholds)) for finds in found]
    for sample, finds, sure in zip(samples, found, counted, strict=True):
        if sought := sought_labels(sample, scored):
            judged.append((sample, JudgedPhoto(kept(sample.boxes, sought), kept(finds, sought), kept(sure, sought))))
    samples, photos = [sample for sample, _ in judged], [photo for _, photo in judged]
    scores, curves = score_photos(photos)
    by_label = {
        label: score_photos([photo.of_label(label) for sample, photo in judged if label not in sample.unsought])[0]
        if scored[1:]
        else scores
        for label in scored
    }
    by_column = {column: _by_value(photos, column_values(samples, column)) for column in by}
    return Evaluation(scored, samples, photos, scores, curves, by_label, by_column)


def scored_labels(
    samples: Sequence[Sample], data_labels: Sequence[str], model_labels: Sequence[str], any_label: bool
) -> tuple[str, ...]:
    """Photos that are all clean may name no label. Then they speak of every label."""
    if any_label:
        return (ALL,)
    sought = [label for label in data_labels or model_labels if any(label not in each.unsought for each in samples)]
    shared = tuple(label for label in sought if label in model_labels)
    marked, known = set(aphid_labels(sought)), set(aphid_labels(model_labels))
    # Photos that mark just one of the model's kinds say nothing of the others.
    is_one_kind = len(marked) == 1 and marked <= known
    if marked and known and marked != known and not is_one_kind and APHID not in shared:
        shared = (APHID, *shared)
    if not shared:
        raise GreenflyError(
            f"The photos are labelled with {', '.join(sought)}, but the model finds {', '.join(model_labels)}. "
            "Pass --any-label to score them as one kind, or train a model on these labels with `greenfly train`."
        )
    return shared


def sought_labels(sample: Sample, scored: Sequence[str]) -> list[str]:
    """Labels pooled as one kind were sought in every photo."""
    return [label for label in scored if label not in sample.unsought]


def score_photos(photos: Sequence[JudgedPhoto]) -> tuple[Scores, dict[str, Curve]]:
    """The figures, and each true label's curve at an IoU of 0.5."""
    truth = [photo.truth for photo in photos]
    overlaps = Overlaps.of([photo.found for photo in photos], truth)
    hit, objects = overlaps.match() != UNMATCHED, len(overlaps.truth)
    curves = label_curves(overlaps, hit)
    voc_curves = label_curves(overlaps, overlaps.voc_hits()).values()
    counted = Overlaps.of([photo.counted for photo in photos], truth)
    at_threshold = OperatingPoint.of(counted.match() != UNMATCHED, counted.found.scores, objects)
    counts = (np.bincount(owners, minlength=len(photos)) for owners in (counted.found_photo, counted.truth_photo))
    scores = Scores(
        photos=len(photos),
        objects=objects,
        counted=len(counted.found),
        ap50=Estimate.of(
            mean([curve.coco_ap() for curve in curves.values()]), resampled_ap(overlaps, hit, len(photos))
        ),
        ap50_95=coco_ap(overlaps, COCO_IOUS),
        ap50_voc_11_point=mean([curve.eleven_point_ap() for curve in voc_curves]),
        ap50_voc_area=mean([curve.area() for curve in voc_curves]),
        ap50_by_size={name: coco_ap(overlaps, [MIN_IOU], size) for name, size in SIZES.items()},
        ap50_95_by_size={name: coco_ap(overlaps, COCO_IOUS, size) for name, size in SIZES.items()},
        at_count_threshold=at_threshold,
        at_best_f1=best_f1(hit, overlaps.found.scores, objects),
        at_curve_end=OperatingPoint.of(hit, overlaps.found.scores, objects),
        counts=CountErrors.of(*counts),
        false_alarms_per_photo=at_threshold.false_alarms / len(photos),
    )
    return scores, curves


def _by_value(photos: Sequence[JudgedPhoto], values: Sequence[str]) -> dict[str, Scores]:
    groups: dict[str, list[JudgedPhoto]] = {}
    for photo, value in zip(photos, values, strict=True):
        groups.setdefault(value, []).append(photo)
    return {value: score_photos(groups[value])[0] for value in sorted(groups)}


def _count_errors(sums: Floats, photos: int) -> dict[str, float | None]:
    absolute, signed, squared, exact, true, true_squared = sums.tolist()
    spread = true_squared - true**2 / photos
    return {
        "mae": absolute / photos,
        "count_error": absolute / true if true else None,
        "bias": signed / true if true else None,
        "r2": 1 - squared / spread if spread > 0 else None,
        "exact": exact / photos,
    }


def _records(scores: Mapping[str, Scores]) -> dict[str, Any]:
    return {name: asdict(figures) for name, figures in scores.items()}
