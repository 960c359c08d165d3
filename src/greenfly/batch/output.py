"""Counting photos into an output folder: two tables, and an overlay and a heat map for each photo."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from greenfly.batch.job import Job, Outcome
from greenfly.batch.journal import Journal, counted_already
from greenfly.batch.on_ray import outcomes_on_ray
from greenfly.batch.output_folder import (
    COUNTS,
    DETECTIONS,
    HEAT_MAPS,
    LABELS,
    OVERLAYS,
    OverlayFolder,
    held,
    set_aside,
)
from greenfly.batch.output_tables import DETECTION_COLUMNS, count_columns, count_row, detection_rows
from greenfly.batch.parquet import ParquetFile
from greenfly.core.result import Result
from greenfly.core.sample import Sample
from greenfly.core.stream import stream
from greenfly.detect.counter import Counter
from greenfly.errors import GreenflyError
from greenfly.io.files import write_atomically
from greenfly.io.tables import CsvFile


@dataclass(frozen=True)
class Output:
    folder: Path
    given: Sequence[Path]
    """The files and folders that the photos were found in."""
    overlays: bool = True
    parquet: bool = False
    label_format: Literal["voc", "coco", "yolo"] | None = None
    """With it, the counted boxes are written as a data set after the last photo."""


def outcomes(counter: Counter, job: Job, photos: Sequence[Path], ray: str | None) -> Generator[Outcome]:
    """In order; here, or on the Ray cluster at that address."""
    return outcomes_on_ray(ray, counter, job, photos) if ray else stream(lambda path: job.run(counter, path), photos)


def count_into(
    output: Output,
    counter: Counter,
    photos: Sequence[Path],
    min_score: float | None,
    ray: str | None,
    tell: Callable[[str], None],
) -> Iterator[Result | GreenflyError]:
    """Count photo files in order, giving each one's result once it is on disk, or why it cannot be read."""
    folder, job = output.folder, Job(min_score, output.overlays, hashes=True)
    settings = ascii((counter.model_id, counter.levels, counter.device, job, [str(path) for path in output.given]))
    predictions: list[Sample] = []
    with held(folder), ExitStack() as stack:
        # With none, these are other photos at the same path, as from the next card, and the last results must stay.
        if done := counted_already(folder, settings, photos):
            tell(f"Going on where the last run stopped: {len(done):,} photos are counted already.")
        else:
            set_aside(folder)
        journal = stack.enter_context(closing(Journal(folder, settings, goes_on=bool(done))))
        missing = [photo for photo in photos if photo not in done]
        write_rows = _tables(output, counter.labels, stack)
        folders = {kind: OverlayFolder(folder / kind, photos) for kind in (OVERLAYS, HEAT_MAPS)}
        fresh = stack.enter_context(closing(outcomes(counter, job, missing, ray)))
        for photo in photos:
            result = journal.result(photo) if photo in done else _kept(photo, next(fresh), journal, folders)
            if isinstance(result, Result):
                write_rows(result)
                if output.label_format:
                    predictions.append(
                        Sample(photo, result.width, result.height, result.counted, {"source_photo": str(photo)})
                    )
            yield result
        if output.label_format and predictions and not (folder / LABELS).exists():
            from greenfly.data.formats.write import write_dataset  # a plain count need not load the formats

            write_dataset(predictions, counter.labels, folder / LABELS, output.label_format, predicted=True)
        journal.finish()


def _kept(photo: Path, outcome: Outcome, journal: Journal, folders: dict[str, OverlayFolder]) -> Result | GreenflyError:
    """The names go into the journal first, so that a run which goes on can clear a half-done photo's pictures."""
    paths = journal.pictures(photo)
    for stale in paths.values():
        stale.unlink(missing_ok=True)
    if isinstance(outcome.result, Result):
        paths = {kind: folders[kind].free_name(photo) for kind in outcome.pictures}
        journal.add(photo, outcome.digest, outcome.result, paths)
        for kind, jpeg in outcome.pictures.items():
            write_atomically(paths[kind], jpeg)
    return outcome.result


def _tables(output: Output, labels: Sequence[str], stack: ExitStack) -> Callable[[Result], None]:
    def opened(name: str, columns: dict[str, type]) -> list[CsvFile | ParquetFile]:
        path = output.folder / name
        path.with_suffix(".parquet").unlink(missing_ok=True)  # A stopped run's, which would pass for the whole.
        files: list[CsvFile | ParquetFile] = [stack.enter_context(CsvFile(path, list(columns)))]
        return files + (
            [stack.enter_context(ParquetFile(path.with_suffix(".parquet"), columns))] if output.parquet else []
        )

    counts, detections = opened(COUNTS, count_columns(labels)), opened(DETECTIONS, DETECTION_COLUMNS)

    def write_rows(result: Result) -> None:
        # The count comes last, so that after an interruption every photo with one has its detections too.
        for files, rows in ((detections, list(detection_rows(result))), (counts, [count_row(result, labels)])):
            for file in files:
                file.append(rows)

    return write_rows
