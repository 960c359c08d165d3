"""Every figure for one set of photos."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from greenfly.core.boxes import Boxes
from greenfly.evaluate.bootstrap import Estimate
from greenfly.evaluate.count_errors import CountErrors
from greenfly.evaluate.curve import Curve, OperatingPoint, best_f1
from greenfly.evaluate.matching import MIN_IOU, UNMATCHED, Overlaps
from greenfly.evaluate.precision import COCO_IOUS, SIZES, coco_ap, label_curves, mean, resampled_ap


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
