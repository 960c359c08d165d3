"""Counting photos into an output folder: two tables, and an overlay and a heat map for each photo."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from greenfly.core.boxes import Boxes, Pixels
from greenfly.core.clusters import CLUSTER, infesting_label
from greenfly.core.csv_file import CsvFile
from greenfly.core.errors import GreenflyError
from greenfly.core.result import Result
from greenfly.core.sample import Sample
from greenfly.core.stream import stream
from greenfly.counting.counter import Counter
from greenfly.counting.output_folder import COUNTS, DETECTIONS, HEAT_MAPS, LABELS, OVERLAYS, OverlayFolder, fresh_run
from greenfly.counting.output_tables import DETECTION_COLUMNS, count_columns, count_row, detection_rows
from greenfly.images.draw import draw_overlay, encode_jpeg
from greenfly.images.heat_map import draw_heat_map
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

    def count_and_draw(path: Path) -> tuple[Result | GreenflyError, dict[str, bytes]]:
        try:
            photo = read_photo(path)
            result = counter.count(photo, min_score)
            return result, dict(_pictures(photo.pixels, result)) if overlays else {}
        except GreenflyError as error:
            return error, {}

    with (
        fresh_run(folder),
        CsvFile(folder / COUNTS, count_columns(counter.labels)) as counts,
        CsvFile(folder / DETECTIONS, DETECTION_COLUMNS) as detections,
    ):
        pictures = {kind: OverlayFolder(folder / kind, photos) for kind in (OVERLAYS, HEAT_MAPS)}
        for path, (result, jpegs) in zip(photos, stream(count_and_draw, photos), strict=True):
            if isinstance(result, Result):
                for kind, jpeg in jpegs.items():
                    pictures[kind].save(path, jpeg)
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


def _pictures(pixels: Pixels, result: Result) -> Iterator[tuple[str, bytes]]:
    note = "" if result.quality == "ok" else f"Do not trust this count: {result.quality}"
    yield OVERLAYS, encode_jpeg(draw_overlay(pixels, result.counted, result.counts, note))
    if result.clusters is not None:
        label = infesting_label(tuple(result.counts))
        heat = draw_heat_map(pixels, result.counted[result.counted.labels == label], label == CLUSTER)
        frames = Boxes.of(result.clusters.corners * heat.shape[1] / result.width, "clusters")
        note = note or f"Level: {result.level}. Cover: {result.cover:.1%}."
        yield HEAT_MAPS, encode_jpeg(draw_overlay(heat, frames, {"clusters": len(frames)}, note))
