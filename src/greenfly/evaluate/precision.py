"""Average precision (AP), as COCO and Pascal VOC define it, with no cap on the finds in a photo."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from greenfly.core.boxes import Boxes, Floats, Indices
from greenfly.core.geometry import area
from greenfly.evaluate.bootstrap import resamples
from greenfly.evaluate.curve import Curve
from greenfly.evaluate.matching import MIN_IOU, UNMATCHED, Flags, Overlaps

COCO_IOUS = np.linspace(0.5, 0.95, 10).tolist()
SIZES = {"tiny": (0, 16), "small": (0, 32), "medium": (32, 96), "large": (96, math.inf)}
"""The root of a box's area, in pixels. The last three are COCO's; most aphids are far below its `small`."""


def average_precision(found: Sequence[Boxes], truth: Sequence[Boxes]) -> float:
    """AP50 by COCO's rule, averaged over the labels that have a true object; 0 if none has. One `Boxes` a photo."""
    return coco_ap(Overlaps.of(found, truth), [MIN_IOU]) or 0.0


def coco_ap(overlaps: Overlaps, ious: Sequence[float], size: tuple[float, float] = (0, math.inf)) -> float | None:
    """The mean over labels and IoU limits, for objects of one size. None if there are no such objects."""
    wanted, found_in_size = _within(overlaps.truth, size), _within(overlaps.found, size)
    labels = list(labels_present(overlaps, wanted))
    figures = []
    for min_iou in ious if labels else ():
        matched = overlaps.match(min_iou, last_resort=~wanted)
        hit = matched != UNMATCHED
        judged = np.where(hit, wanted[matched], found_in_size)
        figures += [Curve.of(hit[finds & judged], objects.sum()).coco_ap() for _, finds, objects in labels]
    return mean(figures)


def label_curves(overlaps: Overlaps, hit: Flags) -> dict[str, Curve]:
    """A curve for each label that has a true object."""
    return {label: Curve.of(hit[finds], objects.sum()) for label, finds, objects in labels_present(overlaps)}


def resampled_ap(
    overlaps: Overlaps, hit: Flags, photos: int, summary: Callable[[Curve], float] = Curve.coco_ap
) -> Iterator[float | None]:
    """The AP of these hits, for each bootstrap draw of the photos."""
    labels = [
        (overlaps.found_photo[finds], np.flatnonzero(hit[finds]), np.bincount(overlaps.truth_photo[true], None, photos))
        for _, finds, true in labels_present(overlaps)
    ]
    for draws in resamples(photos):
        totals = ((draws[photo], hits, float(draws @ true)) for photo, hits, true in labels)
        yield mean([summary(_weighted_curve(weights, hits, total)) for weights, hits, total in totals if total])


def mean(figures: Sequence[float]) -> float | None:
    return sum(figures) / len(figures) if figures else None


def _weighted_curve(weights: Floats, hits: Indices, objects: float) -> Curve:
    return Curve.from_totals(np.cumsum(weights[hits]), np.cumsum(weights)[hits], objects)


def labels_present(overlaps: Overlaps, wanted: Flags | bool = True) -> Iterator[tuple[str, Flags, Flags]]:
    """Each label that has a wanted object, with its finds and those objects."""
    for label in sorted(set(overlaps.truth.labels.tolist())):
        if (objects := (overlaps.truth.labels == label) & wanted).any():
            yield label, overlaps.found.labels == label, objects


def _within(boxes: Boxes, size: tuple[float, float]) -> Flags:
    areas = area(boxes.corners)
    return (areas >= size[0] ** 2) & (areas <= size[1] ** 2)
