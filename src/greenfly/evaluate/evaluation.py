"""A model's finds on labelled photos, judged."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from greenfly.core.boxes import Boxes
from greenfly.core.ranges import ALL
from greenfly.core.sample import Sample
from greenfly.data.metadata import column_values
from greenfly.detect.counter import above_thresholds
from greenfly.errors import GreenflyError
from greenfly.evaluate.curve import Curve
from greenfly.evaluate.scores import JudgedPhoto, Scores, score_photos

SCORE_FLOOR = 0.02
"""Finds down to this score make the precision-recall curve."""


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
) -> Evaluation:
    """Judge each photo's finds, down to `SCORE_FLOOR`, on those of the data's `labels` that the model has too.

    `any_label` pools every label of both instead. `by` names metadata columns to break the figures down by.
    Finds of a label that nobody sought in their photo are ignored, as is a photo where no scored label was sought.
    """
    if not samples:
        raise GreenflyError("There are no labelled photos to evaluate on.")
    scored = scored_labels(samples, labels, tuple(thresholds), any_label)

    def kept(boxes: Boxes, sought: Sequence[str]) -> Boxes:
        if any_label:
            return Boxes.of(boxes.corners, ALL, boxes.scores)
        return boxes[[index for index, label in enumerate(boxes.labels.tolist()) if label in sought]]

    judged = []
    for sample, finds in zip(samples, found, strict=True):
        if sought := sought_labels(sample, scored):
            counted = above_thresholds(finds, dict(thresholds))
            judged.append((sample, JudgedPhoto(kept(sample.boxes, sought), kept(finds, sought), kept(counted, sought))))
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
    if not shared:
        raise GreenflyError(
            f"The photos are labelled with {', '.join(sought)}, but the model finds {', '.join(model_labels)}. "
            "Pass --any-label to score them as one kind, or train a model on these labels with `greenfly train`."
        )
    return shared


def sought_labels(sample: Sample, scored: Sequence[str]) -> list[str]:
    """Labels pooled as one kind were sought in every photo."""
    return [label for label in scored if label not in sample.unsought]


def _by_value(photos: Sequence[JudgedPhoto], values: Sequence[str]) -> dict[str, Scores]:
    groups: dict[str, list[JudgedPhoto]] = {}
    for photo, value in zip(photos, values, strict=True):
        groups.setdefault(value, []).append(photo)
    return {value: score_photos(groups[value])[0] for value in sorted(groups)}


def _records(scores: Mapping[str, Scores]) -> dict[str, Any]:
    return {name: asdict(figures) for name, figures in scores.items()}
