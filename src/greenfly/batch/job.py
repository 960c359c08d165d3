"""The work on one photo file, which is the same here and on any machine of a cluster."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from greenfly.batch.output_folder import HEAT_MAPS, OVERLAYS
from greenfly.core.boxes import Boxes, Pixels
from greenfly.core.clusters import CLUSTER, infesting_label
from greenfly.core.result import Result
from greenfly.detect.counter import Counter
from greenfly.errors import GreenflyError
from greenfly.images.draw import draw_overlay, encode_jpeg
from greenfly.images.heat_map import draw_heat_map
from greenfly.images.read import read_photo
from greenfly.io.files import file_digest


class Outcome(NamedTuple):
    result: Result | GreenflyError
    pictures: dict[str, bytes] = {}  # noqa: RUF012  (never changed)
    """JPEG files, by their folder."""
    digest: str = ""


@dataclass(frozen=True)
class Job:
    min_score: float | None = None
    draws: bool = False
    hashes: bool = False
    folder: Path = Path()
    """What relative paths start from."""

    def run(self, counter: Counter, path: Path) -> Outcome:
        try:
            # Before reading, so that a file which changes meanwhile is never taken for counted.
            digest = file_digest(self.folder / path) if self.hashes else ""
            photo = replace(read_photo(self.folder / path), name=str(path))
            result = counter.count(photo, self.min_score)
            return Outcome(result, dict(_pictures(photo.pixels, result)) if self.draws else {}, digest)
        except GreenflyError as error:
            return Outcome(error)


def _pictures(pixels: Pixels, result: Result) -> Iterator[tuple[str, bytes]]:
    note = "" if result.quality == "ok" else f"Do not trust this count: {result.quality}"
    yield OVERLAYS, encode_jpeg(draw_overlay(pixels, result.counted, result.counts, note))
    if result.clusters is not None:
        label = infesting_label(tuple(result.counts))
        heat = draw_heat_map(pixels, result.counted[result.counted.labels == label], label == CLUSTER)
        frames = Boxes.of(result.clusters.corners * heat.shape[1] / result.width, "clusters")
        note = note or f"Level: {result.level}. Cover: {result.cover:.1%}."
        yield HEAT_MAPS, encode_jpeg(draw_overlay(heat, frames, {"clusters": len(frames)}, note))
