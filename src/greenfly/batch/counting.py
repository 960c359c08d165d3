"""Counting many photo files in order, here or on Ray Data, and writing the results as they come."""

from __future__ import annotations

import logging
import pickle
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from greenfly.batch.design import Design, listed
from greenfly.batch.journal import Journal, counted_already
from greenfly.batch.measuring import Measuring
from greenfly.batch.methods import Tally, methods_paragraph
from greenfly.batch.output import (
    COUNTS,
    HEAT_MAPS,
    LABELS,
    METHODS,
    OVERLAYS,
    OverlayFolder,
    ParquetFile,
    held,
    set_aside,
    unfinished_note,
)
from greenfly.batch.ray_cluster import ray_cluster
from greenfly.batch.rows import Columns, Tables
from greenfly.batch.scale import Scale
from greenfly.core.boxes import Boxes, Pixels
from greenfly.core.clusters import infesting, infesting_label
from greenfly.core.kinds import CLUSTER
from greenfly.core.result import RETAKE, Result
from greenfly.core.sample import Sample
from greenfly.core.stream import stream
from greenfly.data import LabelFormat
from greenfly.detect.counter import Counter
from greenfly.errors import GreenflyError
from greenfly.images.draw import draw_heat_map, draw_overlay, encode_jpeg
from greenfly.images.read import read_photo
from greenfly.io.files import file_digest, write_atomically
from greenfly.io.tables import CsvFile

if TYPE_CHECKING:
    from greenfly.batch.region_files import Regions

_MOST_PER_TASK = 16


@dataclass(frozen=True)
class Output:
    folder: Path
    given: Sequence[Path]
    """The files and folders that the photos were found in."""
    design: Design
    measuring: Measuring
    overlays: bool = True
    parquet: bool = False
    label_format: LabelFormat | None = None
    """With it, the counted boxes are written as a data set after the last photo."""


class CountedPhoto(NamedTuple):
    """A photo's result, or why it cannot be read."""

    result: Result | GreenflyError
    pictures: dict[str, bytes] = {}  # noqa: RUF012  (never changed)
    """JPEG files, by their folder."""
    digest: str = ""
    scale: Scale | None = None


@dataclass(frozen=True)
class PhotoTask:
    """The work on one photo file, which is the same here and on any machine of a cluster."""

    min_score: float | None = None
    draws: bool = False
    hashes: bool = False
    measuring: Measuring = field(default_factory=Measuring)
    folder: Path = Path()
    """What relative paths start from."""

    def run(self, counter: Counter, path: Path) -> CountedPhoto:
        try:
            # Before reading, so that a file which changes meanwhile is never taken for counted.
            digest = file_digest(self.folder / path) if self.hashes else ""
            photo = replace(read_photo(self.folder / path), name=str(path))
            scale = self.measuring.scale_of(path, self.folder / path, photo.pixels)
            regions = self.measuring.regions_of(path, (photo.pixels.shape[1], photo.pixels.shape[0]), scale)
            result = counter.count(photo, self.min_score)
            pictures = dict(_pictures(photo.pixels, result, regions)) if self.draws else {}
            return CountedPhoto(result, pictures, digest, scale)
        except GreenflyError as error:
            return CountedPhoto(error)


def count_into(
    output: Output,
    counter: Counter,
    min_score: float | None,
    ray: str | None,
    tell: Callable[[str], None],
) -> Generator[Result | GreenflyError]:
    """Count the design's photos in order, giving each one's result once it is on disk, or why it has none."""
    folder, design, measuring, photos = output.folder, output.design, output.measuring, list(output.design.cells)
    task, given = PhotoTask(min_score, output.overlays, True, measuring), [str(path) for path in output.given]
    settings = ascii((counter.model_id, counter.levels, counter.device, task, design.pattern, given))
    tables, tally = Tables(counter, design, measuring), Tally(len(design.misfits))
    for note in tables.notes:
        tell(note)
    predictions: list[Sample] = []
    with held(folder), ExitStack() as stack:
        # With none, these are other photos at the same path, as from the next card, and the last results must stay.
        if done := counted_already(folder, settings, photos):
            tell(f"Going on where the last run stopped: {len(done):,} photos are counted already.")
        else:
            if unfinished_note(folder / COUNTS):
                tell("The unfinished run here had other photos or options, so this one starts anew.")
            set_aside(folder)
        journal = stack.enter_context(closing(Journal(folder, settings, goes_on=bool(done))))
        missing = [photo for photo in photos if photo not in done]
        files = {name: _opened(output, name, columns, stack) for name, columns in tables.columns.items()}
        folders = {kind: OverlayFolder(folder / kind, photos) for kind in (OVERLAYS, HEAT_MAPS)}
        fresh = stack.enter_context(closing(count_photos(counter, task, missing, ray)))
        for photo in photos:
            result, scale = journal.result(photo) if photo in done else _save(photo, next(fresh), journal, folders)
            if isinstance(result, GreenflyError):
                tally.left_out += 1
            else:
                tally.add(result, scale)
                regions = measuring.regions_of(photo, (result.width, result.height), scale)
                for name, rows in tables.rows(photo, result, scale, regions).items():
                    for file in files[name]:
                        file.append(rows)
                if output.label_format:
                    predictions.append(
                        Sample(photo, result.width, result.height, result.counted, {"source_photo": str(photo)})
                    )
            yield result
        if output.label_format and predictions and not (folder / LABELS).exists():
            from greenfly.data.write import write_dataset  # a plain count need not load the formats

            write_dataset(predictions, counter.labels, folder / LABELS, output.label_format, predicted=True)
        write_atomically(folder / METHODS, methods_paragraph(counter, measuring, tally).encode())
        journal.finish()
    if measuring.has_scale and tally.unscaled:
        cause = (
            "show no board of that shape (leave out of its size what a tag hides)"
            if measuring.board_mm
            else "have no scale"
        )
        tell(f"Counted but not measured, as they {cause}: {listed(tally.unscaled)}.")
    if "scanner" in tally.scales:
        tell("The scale is the files' own resolution. If they are no scans, or were resized, give --px-per-mm.")


def count_photos(counter: Counter, task: PhotoTask, photos: Sequence[Path], ray: str | None) -> Generator[CountedPhoto]:
    """In order; here, or on the Ray cluster at that address."""
    return _count_on_ray(ray, counter, task, photos) if ray else stream(lambda path: task.run(counter, path), photos)


def _save(
    photo: Path, counted: CountedPhoto, journal: Journal, folders: dict[str, OverlayFolder]
) -> tuple[Result | GreenflyError, Scale | None]:
    """The names go into the journal first, so that a run which goes on can clear a half-done photo's pictures."""
    paths = journal.pictures(photo)
    for stale in paths.values():
        stale.unlink(missing_ok=True)
    if isinstance(counted.result, Result):
        paths = {kind: folders[kind].free_name(photo) for kind in counted.pictures}
        journal.add(photo, counted.digest, counted.result, counted.scale, paths)
        for kind, jpeg in counted.pictures.items():
            write_atomically(paths[kind], jpeg)
    return counted.result, counted.scale


def _opened(output: Output, name: str, columns: Columns, stack: ExitStack) -> list[CsvFile | ParquetFile]:
    path = output.folder / name
    path.with_suffix(".parquet").unlink(missing_ok=True)  # A stopped run's, which would pass for the whole.
    files: list[CsvFile | ParquetFile] = [stack.enter_context(CsvFile(path, list(columns)))]
    return files + ([stack.enter_context(ParquetFile(path.with_suffix(".parquet"), columns))] if output.parquet else [])


def _pictures(pixels: Pixels, result: Result, regions: Regions | None) -> Iterator[tuple[str, bytes]]:
    note = "" if result.quality == "ok" else f"Do not trust this count: {result.quality}. {RETAKE[result.quality]}"
    ground = pixels
    if regions:
        from greenfly.batch.regions import with_regions

        ground = with_regions(pixels, regions, result.counted)
    yield OVERLAYS, encode_jpeg(draw_overlay(ground, result.counted, result.counts, note))
    if result.clusters is not None:
        label = infesting_label(tuple(result.counts))
        heat = draw_heat_map(pixels, infesting(result.counted, label), label == CLUSTER)
        frames = Boxes.of(result.clusters.corners * heat.shape[1] / result.width, "clusters")
        note = note or f"Level: {result.level}. Cover: {result.cover:.1%}."
        yield HEAT_MAPS, encode_jpeg(draw_overlay(heat, frames, {"clusters": len(frames)}, note))


def _count_on_ray(address: str, counter: Counter, task: PhotoTask, photos: Sequence[Path]) -> Generator[CountedPhoto]:
    """One worker a core. Ray counts a lost worker's photos again, and hands over each once.

    Every machine must see the photos at the same paths.
    """
    if not photos:
        return
    with ray_cluster(address):
        import ray
        import ray.data

        resources, on_gpus = ray.cluster_resources(), counter.device == "cuda"
        if not (workers := int(resources.get("GPU" if on_gpus else "CPU", 0))):
            raise GreenflyError(f"{address}: this cluster has no {'GPU' if on_gpus else 'processor'} to count on.")
        size = max(min(len(photos) // (4 * workers), _MOST_PER_TASK), 1)
        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order, context.print_on_execution_start = True, False
        context.enable_progress_bars = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        counting = ray.put((counter.model, counter.levels, counter.device, counter.mode))
        count = partial(_count_batch, counting=counting, task=replace(task, folder=Path.cwd()))
        for first in range(0, len(photos), part := 4096 * workers * size):  # so that a plan never holds millions
            chunks = [
                {"paths": pickle.dumps(photos[at : at + size])}
                for at in range(first, min(first + part, len(photos)), size)
            ]
            tasks = ray.data.from_items(chunks, override_num_blocks=len(chunks))
            counted = tasks.map_batches(count, batch_size=None, num_cpus=1, num_gpus=int(on_gpus))
            for row in counted.iter_rows():
                yield from pickle.loads(row["counted"])


def _count_batch(batch: dict[str, Any], counting: Any, task: PhotoTask) -> dict[str, list[bytes]]:
    counter = _counter_from(counting)
    # Pickled, so that no table's types come between a result here and there.
    chunks = ([task.run(counter, path) for path in pickle.loads(paths)] for paths in batch["paths"])
    return {"counted": list(map(pickle.dumps, chunks))}


@lru_cache(1)
def _counter_from(reference: Any) -> Counter:
    """Once for each worker."""
    import ray

    model, levels, device, mode = ray.get(reference)
    return Counter(model, levels, device, mode, cores=1)
