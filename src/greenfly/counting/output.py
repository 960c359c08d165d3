"""Counting photos into an output folder: two tables, and an overlay for each photo."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Literal

from greenfly.core.boxes import Pixels
from greenfly.core.errors import GreenflyError
from greenfly.core.result import Result
from greenfly.core.sample import Sample
from greenfly.counting.counter import Counter
from greenfly.counting.output_folder import COUNTS, DETECTIONS, LABELS, OVERLAYS, OverlayFolder, fresh_run
from greenfly.counting.output_tables import (
    DETECTION_COLUMNS,
    CsvFile,
    count_columns,
    count_row,
    detection_rows,
)
from greenfly.counting.stream import stream
from greenfly.images.draw import draw_overlay, encode_jpeg
from greenfly.images.read import read_photo


def count_into(
    folder: Path,
    counter: Counter,
    photos: Sequence[Path],
    min_score: float | None = None,
    overlays: bool = True,
    label_format: Literal["voc", "coco", "yolo"] | None = None,
) -> Iterator[Result | GreenflyError]:
    """Count photo files in order, giving each one's result once it is on disk, or why it cannot be read.

    With `label_format`, the counted boxes are written as a data set after the last photo.
    """
    predictions: list[Sample] = []

    def count_and_draw(path: Path) -> tuple[Result | GreenflyError, bytes | None]:
        try:
            photo = read_photo(path)
            result = counter.count(photo, min_score)
            return result, _overlay(photo.pixels, result) if overlays else None
        except GreenflyError as error:
            return error, None

    with (
        fresh_run(folder),
        closing(CsvFile(folder / COUNTS, count_columns(counter.labels))) as counts,
        closing(CsvFile(folder / DETECTIONS, DETECTION_COLUMNS)) as detections,
    ):
        pictures = OverlayFolder(folder / OVERLAYS, photos)
        for path, (result, jpeg) in zip(photos, stream(count_and_draw, photos), strict=True):
            if isinstance(result, Result):
                if jpeg is not None:
                    pictures.save(path, jpeg)
                detections.append(detection_rows(result))
                # Last, so that after an interruption every photo with a count has its detections and overlay too.
                counts.append([count_row(result, counter.labels)])
                if label_format:
                    source = {"source_photo": str(path)}
                    predictions.append(Sample(path, result.width, result.height, result.counted, source))
            yield result
        if label_format and predictions:
            from greenfly.data.formats.write import write_dataset  # a plain count need not load the formats

            write_dataset(predictions, counter.labels, folder / LABELS, label_format, predicted=True)


def _overlay(pixels: Pixels, result: Result) -> bytes:
    note = "" if result.quality == "ok" else f"Do not trust this count: {result.quality}"
    return encode_jpeg(draw_overlay(pixels, result.counted, result.counts, note))
