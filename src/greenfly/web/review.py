"""A user's corrections to one photo, and what they come to."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from greenfly.core.boxes import Boxes
from greenfly.core.clusters import Level, LevelLimits, infestation, infesting_label
from greenfly.core.geometry import overlaps
from greenfly.core.kinds import BACKGROUND, aphid_count, aphid_key, insect_count
from greenfly.core.ranges import spread
from greenfly.monitor.records import RANGE_DEVIATIONS

_SAME_INSECT = 0.3
_RESHAPED = 0.25  # of the smaller box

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
    """The boxes that the user drew, relabelled or confirmed."""
    removed: list[Box] = field(default_factory=list)
    """The boxes of any model that the user did away with."""
    taught: bool = False
    """Whether the other boxes were found with the help of those two."""

    @classmethod
    def unchanged(cls, record: CountRecord) -> "Review":
        return cls([(*found["box"], found["label"]) for found in record["detections"]])

    @classmethod
    def stored(cls, text: str | None, record: CountRecord) -> "Review":
        """From its JSON, which a photo lacks until it is changed."""
        if text is None:
            return cls.unchanged(record)
        parts = json.loads(text)
        return cls(**parts | {name: list(map(tuple, parts[name])) for name in ("boxes", "own", "removed")})

    @property
    def is_corrected(self) -> bool:
        return bool(self.own or self.removed or self.checked or self.taught)

    @property
    def proposed(self) -> list[Box]:
        """The boxes that rest on a model's word alone, whether they stand or were removed."""
        return sorted({*self.boxes, *self.removed} - set(self.own))

    @property
    def tapped(self) -> list[Box]:
        """A tap gives an exact square as large as its neighbours, which says nothing of this insect's size.

        The page keeps it so when it is moved, and never makes a drawn or resized box so. A model's box may be square.
        """
        relabelled = {box[:4] for box in self.removed}
        squares = (box for box in self.own if abs((box[2] - box[0]) - (box[3] - box[1])) < 0.015)
        return [box for box in squares if box[:4] not in relabelled]

    def after(self, proposed: list[Box]) -> "Review":
        """This review, with what the user has made of a model's boxes."""
        by_models = set(proposed)
        own, removed = [box for box in self.boxes if box not in by_models], sorted(by_models - set(self.boxes))
        return replace(self, own=own, removed=removed)

    def marks(self) -> list[Box]:
        """What the user has pointed out. A changed box, or one of two on an insect, is no background."""
        tapped = set(self.tapped)
        false = compress(self.removed, ~(_lie_on(self.removed, self.boxes) | _were_reshaped(self.removed, self.own)))
        own = (_as_point(box) if box in tapped else box for box in self.own)
        return [*own, *((*box[:4], BACKGROUND) for box in false)]

    def is_open(self, boxes: list[Box]) -> NDArray[np.bool_]:
        """Which of these finds the user has had no say on, and would change the count by ruling on."""
        standing = set(self.boxes)
        is_double = _lie_on(boxes, self.boxes) & np.array([box not in standing for box in boxes], bool)
        is_settled = _within_any(boxes, self.checked_regions) | _lie_on(boxes, self.own + self.removed)
        return np.asarray(within(boxes, self.region) & ~(is_double | is_settled))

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

    def merged(self, earlier: "Review", changed: "Review") -> "Review":
        """This review, with the change from `earlier` to `changed`, which was made without sight of it."""
        before, after, now = set(earlier.boxes), set(changed.boxes), set(self.boxes)
        added = [box for box in changed.boxes if box not in before and box not in now]
        news, gone = [box for box in self.boxes if box not in before and box not in after], sorted(before - now)
        # A box that is new here may be an insect that the change marks too, or one that it removes, drawn afresh.
        ruled = set(added) | (before - after)
        dropped = (before - after) | {box for box, twin in _twins(news, gone + added) if twin in ruled}
        proposed = set(self.proposed) - (set(earlier.proposed) - set(changed.proposed))
        proposed |= set(changed.proposed).difference(earlier.proposed)

        # Who calls a part checked has seen their own boxes there, and not those of a later recount.
        parts = [part for part in changed.checked_regions if not _is_among(part, earlier.checked_regions)]
        seen = [changed.region, *parts] if changed.checked and not earlier.checked else parts
        unseen = set(compress(news, _within_any(news, seen))).difference(self.own)
        recounted = sorted(after.intersection(gone, earlier.proposed))
        is_back = _within_any(recounted, seen) & ~_lie_on(recounted, [b for b in self.own if b not in before])
        back = list(compress(recounted, is_back & ~_lie_on(recounted, sorted({*self.removed} - {*earlier.removed}))))

        region = self.region if _is_among(changed.region, [earlier.region]) else changed.region
        judge = self if changed.checked == earlier.checked else changed
        undone = [part for part in earlier.checked_regions if not _is_among(part, changed.checked_regions)]
        return Review(
            [box for box in self.boxes if box not in dropped and box not in unseen] + back + added,
            region,
            judge.checked and (_is_among(region, [judge.region]) or changed.checked == earlier.checked is True),
            [part for part in self.checked_regions if not _is_among(part, undone + parts)] + parts,
            taught=self.taught if changed.taught == earlier.taught else changed.taught,
        ).after(sorted((proposed - unseen).union(back)))

    def counts(self) -> Counter[str]:
        return Counter(
            box[4] for box, inside in zip(self.boxes, within(self.boxes, self.region), strict=True) if inside
        )


def model_count(record: CountRecord, region: Polygon | None) -> int:
    return aphid_count(Review(Review.unchanged(record).boxes, region).counts())


def aphid_range(record: CountRecord) -> list[int] | None:
    ends: list[int] | None = (record["range"] or {}).get(aphid_key(record["counts"]))
    return ends


def figures(record: CountRecord, review: Review) -> dict[str, Any]:
    """The columns that follow from a photo's detections. A poor photo has no count until a person has checked it."""
    counts, usable = review.counts(), record["quality"] == "ok"
    count, by_model, whole = aphid_count(counts), model_count(record, review.region), aphid_count(record["counts"])
    ends, has_count = (whole, whole) if review.checked else aphid_range(record), usable or review.checked
    down, up = ((end - whole) * spread(by_model) / spread(whole) for end in ends or (whole, whole))
    level, clusters = _infestation(record, review) if has_count else (None, None)
    return {
        "model": record["model"],
        "quality": record["quality"],
        "model_count": by_model if usable else None,
        "count": count if has_count else None,
        "count_low": round(max(count + down, 0), 2) if has_count and ends else None,
        "count_high": round(count + up, 2) if has_count and ends else None,
        "level": level,
        "clusters": clusters,
        "by_label": json.dumps(dict.fromkeys(record["counts"], 0) | counts) if has_count else None,
        "insects": insect_count(counts) if review.checked or (usable and "insect" in record["counts"]) else None,
        "error": max(up, 0) / RANGE_DEVIATIONS,
        "corrected": review.is_corrected or count != by_model,
        "checked": review.checked,
        "teaches": review.checked or bool(review.checked_regions),
    }


def _infestation(record: CountRecord, review: Review) -> tuple[Level | None, int | None]:
    """The level and the number of clusters, of the boxes that count."""
    boxes = as_boxes(review.boxes)[within(review.boxes, review.region)]
    if (label := infesting_label((*record["counts"],))) is None:
        return None, None
    clusters, _, level = infestation(boxes, label, record["width"] * record["height"], LevelLimits())
    return level, len(clusters)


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


def _as_point(box: Box) -> Box:
    x1, y1, x2, y2, label = box
    x, y = (x1 + x2) / 2, (y1 + y2) / 2
    return x, y, x, y, label


def _were_reshaped(removed: list[Box], own: list[Box]) -> NDArray[np.bool_]:
    """Which of the removed boxes share much with one of the user's, however unlike their sizes."""
    old, new = as_boxes(removed).corners, as_boxes(own).corners
    one, other, _ = overlaps(old, new)
    old, new = old[one], new[other]
    shared = (np.minimum(old[:, 2:], new[:, 2:]) - np.maximum(old[:, :2], new[:, :2])).prod(1)
    smaller = np.minimum((old[:, 2:] - old[:, :2]).prod(1), (new[:, 2:] - new[:, :2]).prod(1))
    return np.isin(np.arange(len(removed)), one[shared >= _RESHAPED * smaller])


def _lie_on(boxes: list[Box], others: list[Box]) -> NDArray[np.bool_]:
    """Which of the boxes mark the same insect as one of the others."""
    found, _, overlap = overlaps(as_boxes(boxes).corners, as_boxes(others).corners)
    return np.isin(np.arange(len(boxes)), found[overlap >= _SAME_INSECT])


def _twins(boxes: list[Box], others: list[Box]) -> list[tuple[Box, Box]]:
    """Pairs that mark one insect, the closest first, with no box in two pairs."""
    first, second, overlap = overlaps(as_boxes(boxes).corners, as_boxes(others).corners)
    pairs: dict[int, int] = {}
    taken = set()
    for index in np.argsort(-overlap, kind="stable"):
        if overlap[index] >= _SAME_INSECT and first[index] not in pairs and second[index] not in taken:
            pairs[first[index]] = second[index]
            taken.add(second[index])
    return [(boxes[one], others[other]) for one, other in pairs.items()]


def _is_among(outline: Polygon | None, others: Sequence[Polygon | None]) -> bool:
    """Stored corners are lists, and sent ones are tuples."""
    return any(np.array_equal(outline or [], other or []) for other in others)


def _within_any(boxes: list[Box], regions: Sequence[Polygon | None]) -> NDArray[np.bool_]:
    inside = np.zeros(len(boxes), bool)
    for region in regions:
        inside |= within(boxes, region)
    return inside
