"""What a stored photo's scale makes of its review."""

from itertools import compress
from typing import Any

from greenfly.batch.region_files import filled
from greenfly.batch.rows import significant
from greenfly.batch.scale import Scale
from greenfly.web.database import Row
from greenfly.web.review import Box, Review, as_boxes, within


def counted_boxes(review: Review) -> list[Box]:
    return list(compress(review.boxes, within(review.boxes, review.region)))


def lengths_mm(boxes: list[Box], row: Row, review: Review) -> list[float | None]:
    """None for a box that was tapped in, since it is only as large as its neighbours."""
    if not row["px_per_mm"]:
        return [None] * len(boxes)
    tapped, lengths = set(review.tapped), Scale.even(row["px_per_mm"]).lengths_mm(as_boxes(boxes)).tolist()
    return [None if box in tapped else significant(length) for box, length in zip(boxes, lengths, strict=True)]


def measures(row: Row, review: Review) -> dict[str, Any]:
    """Of the aphids in the region, or else in the whole photo. Empty without a scale."""
    if not row["px_per_mm"]:
        return {}
    pixels = filled(review.region).area if review.region else row["width"] * row["height"]
    area, boxes = pixels / row["px_per_mm"] ** 2 / 100, counted_boxes(review)
    lengths = list(filter(None, lengths_mm(list(compress(boxes, as_boxes(boxes).are_aphids)), row, review)))
    has_count = row["count"] is not None
    return {
        "area_cm2": significant(area),
        "aphid_per_cm2": significant(row["count"] / area) if has_count and area else None,
        "mean_length_mm": significant(sum(lengths) / len(lengths)) if has_count and lengths else None,
    }
