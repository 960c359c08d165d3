"""A user's corrections to one photo, and what they come to."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from greenfly.core.boxes import Boxes
from greenfly.core.geometry import overlaps
from greenfly.core.kinds import APHID
from greenfly.core.ranges import spread
from greenfly.monitor.records import RANGE_DEVIATIONS

NOT_ALIVE = ("mummy", "dead")
"""Labels that a user can give besides the model's. They are no aphids to a trend."""
_SAME_INSECT = 0.3

CountRecord = dict[str, Any]
"""What `greenfly count --json` gives."""
Box = tuple[float, float, float, float, str]
Polygon = list[tuple[float, float]]


@dataclass(frozen=True)
class Review:
    boxes: list[Box]
    region: Polygon | None = None
    """Only what lies within it is counted."""
    checked: bool = False
    """Whether a person has looked at all that is counted."""
    checked_regions: list[Polygon] = field(default_factory=list)
    """Parts in which every insect is marked, to learn from."""
    own: list[Box] = field(default_factory=list)
    """The boxes that the user drew or relabelled."""
    removed: list[Box] = field(default_factory=list)
    """The boxes of any model that the user did away with."""

    @classmethod
    def unchanged(cls, record: CountRecord) -> "Review":
        return cls([(*found["box"], found["label"]) for found in record["detections"]])

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Review":
        boxes: dict[str, Any] = {name: list(map(tuple, stored[name])) for name in ("boxes", "own", "removed")}
        return cls(**stored | boxes)

    @property
    def is_corrected(self) -> bool:
        return bool(self.own or self.removed or self.checked)

    def after(self, earlier: "Review") -> "Review":
        """This review, with what the user has changed since a model counted."""
        by_models = {*earlier.boxes, *earlier.removed} - set(earlier.own)
        own, removed = [box for box in self.boxes if box not in by_models], sorted(by_models - set(self.boxes))
        return Review(self.boxes, self.region, self.checked, self.checked_regions, own, removed)

    def recounted(self, record: CountRecord) -> "Review":
        """Another model's detections, wherever the user has had no say."""
        new, old = Review.unchanged(record).boxes, self.boxes
        settled = [self.region, *self.checked_regions] if self.checked else self.checked_regions
        # A box that was left standing over a removed one is the user's choice too.
        kept = list(compress(old, _within_any(old, settled) | _lie_on(old, self.own + self.removed)))
        is_free = ~(_within_any(new, settled) | _lie_on(new, kept + self.removed))
        # A tapped box can be far larger than its insect, which is then the nearest detection in it that had no box.
        is_news, centres = is_free & ~_lie_on(new, old), as_boxes(new).centres
        for corners in as_boxes(self.own).corners[~_lie_on(self.own, new)]:
            inside = np.flatnonzero(is_news & is_free & ((centres >= corners[:2]) & (centres <= corners[2:])).all(1))
            distances = np.linalg.norm(centres[inside] - (corners[:2] + corners[2:]) / 2, axis=1)
            is_free[inside[distances.argsort()[:1]]] = False
        return replace(self, boxes=kept + list(compress(new, is_free)))

    def counts(self) -> Counter[str]:
        return Counter(
            box[4] for box, inside in zip(self.boxes, within(self.boxes, self.region), strict=True) if inside
        )


def model_count(record: CountRecord, region: Polygon | None) -> int:
    return Review(Review.unchanged(record).boxes, region).counts()[APHID]


def figures(record: CountRecord, review: Review) -> dict[str, Any]:
    """The columns that follow from a photo's detections. A poor photo has no count until a person has checked it."""
    counts, usable = review.counts(), record["quality"] == "ok"
    by_model = model_count(record, review.region)
    _, high = (record["range"] or {}).get(APHID) or (0, 0)
    reach = max(high - record["counts"][APHID], 0) * spread(by_model) / spread(record["counts"][APHID])
    return {
        "model": record["model"],
        "quality": record["quality"],
        "model_count": by_model if usable else None,
        "count": counts[APHID] if usable or review.checked else None,
        "insects": counts.total() if review.checked or (usable and "insect" in record["counts"]) else None,
        "error": 0.0 if review.checked else reach / RANGE_DEVIATIONS,
        "corrected": review.is_corrected or counts[APHID] != by_model,
        "checked": review.checked,
        "teaches": review.checked or bool(review.checked_regions),
    }


def as_boxes(boxes: list[Box]) -> Boxes:
    return Boxes.of([box[:4] for box in boxes], [box[4] for box in boxes])


def within(boxes: list[Box], region: Polygon | None) -> NDArray[np.bool_]:
    """By their centres. No region is the whole photo."""
    if region is None:
        return np.ones(len(boxes), bool)
    outline = np.array(region, np.float32)
    return np.array(
        [cv2.pointPolygonTest(outline, centre, False) >= 0 for centre in as_boxes(boxes).centres.tolist()], bool
    )


def _lie_on(boxes: list[Box], others: list[Box]) -> NDArray[np.bool_]:
    """Which of the boxes mark the same insect as one of the others."""
    found, _, overlap = overlaps(as_boxes(boxes).corners, as_boxes(others).corners)
    return np.isin(np.arange(len(boxes)), found[overlap >= _SAME_INSECT])


def _within_any(boxes: list[Box], regions: list[Polygon | None] | list[Polygon]) -> NDArray[np.bool_]:
    inside = np.zeros(len(boxes), bool)
    for region in regions:
        inside |= within(boxes, region)
    return inside
