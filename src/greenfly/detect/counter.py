"""From a photo to its counts."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from greenfly.core.boxes import Boxes, Pixels
from greenfly.core.clusters import CLUSTER, Clusters, LevelLimits, clusters_of, infesting_label
from greenfly.core.geometry import union_area
from greenfly.core.model_file import Model, damaged_model
from greenfly.core.plan import RunPlan
from greenfly.core.ranges import count_ranges
from greenfly.core.result import Result
from greenfly.core.stream import stream
from greenfly.detect.cuda_runtime import CudaRuntime
from greenfly.detect.decode import fits_plan
from greenfly.detect.find import find_insects
from greenfly.detect.merge import outer_scores
from greenfly.detect.quality import judge_quality
from greenfly.detect.runtime import Runtime
from greenfly.detect.views import find_in_views
from greenfly.errors import GreenflyError
from greenfly.images.find import find_photos
from greenfly.images.pyramid import Pyramid
from greenfly.images.read import Photo, PhotoSource, read_photo

DEVICES = ("cpu", "cuda", "intel-gpu")
LOWEST_SCORE = 0.01
"""Below this nearly every cell of a photo is a find, so nothing lower is listed."""


class Counter:
    """A model, ready to count. One counter serves any number of threads."""

    def __init__(
        self,
        model: Model,
        levels: LevelLimits | None = None,
        device: str = "cpu",
        thorough: bool = False,
        cores: int | None = None,
    ) -> None:
        self.model, self.levels, self.thorough = model, levels or LevelLimits(), thorough
        if device not in DEVICES:
            raise GreenflyError(f"There is no device {device!r}. Choose from: {', '.join(DEVICES)}.")
        self.device = device
        self.labels = model.card.labels
        self.model_id = model.id + "-thorough" * thorough
        side = 4 * model.plan.align
        try:
            self._runtime = (
                CudaRuntime(model.graph) if device == "cuda" else Runtime(model.graph, device == "intel-gpu", cores)
            )
            outputs = self._runtime(np.zeros((side, side, 3), np.uint8))
        except RuntimeError as error:
            raise damaged_model(model.path, "its graph cannot be read") from error
        if not fits_plan(outputs, side, model.plan.strides, len(self.labels)):
            raise damaged_model(model.path, "its graph does not fit its description")

    def count(self, photo: PhotoSource | Photo, min_score: float | None = None) -> Result:
        """Count a path, a file's bytes, a PIL image or an RGB array. `min_score` changes only what is listed."""
        if min_score is not None and not 0 <= min_score <= 1:
            raise GreenflyError(f"A minimum score lies between 0 and 1, not at {min_score}.")
        if not isinstance(photo, Photo):
            photo = read_photo(photo)
        floor = min(*self.model.thresholds.values(), 1 if min_score is None else max(min_score, LOWEST_SCORE))
        pyramid = Pyramid(photo.pixels)
        found = self._find(pyramid, floor)
        counted = above_thresholds(found, self.model.thresholds)
        height, width = photo.pixels.shape[:2]
        quality = judge_quality(pyramid, counted, self.model.plan)
        blank = Result(
            photo.name, width, height, photo.taken, photo.position, self.model_id, quality, {}, None, found, found
        )
        result = self.recounted(blank, counted)
        return result if min_score is None else replace(result, detections=found[found.scores >= min_score])

    def count_all(
        self, paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]], min_score: float | None = None
    ) -> Iterator[Result | GreenflyError]:
        """Count files and folders, in order and in flat memory. An unreadable photo gives its error in its place."""

        def attempt(path: Path) -> Result | GreenflyError:
            try:
                photo = read_photo(path)
            except GreenflyError as error:
                return error
            return self.count(photo, min_score)

        return stream(attempt, find_photos([paths] if isinstance(paths, str | os.PathLike) else paths))

    def find(self, pixels: Pixels, floor: float) -> Boxes:
        """Every find that scores `floor` or more, best first."""
        return self._find(Pyramid(pixels), floor)

    def recounted(self, result: Result, counted: Boxes) -> Result:
        """The result with other boxes, and all that follows from them."""
        counts = counted.counts(self.labels)
        ranges = count_ranges(counts, self.model.range_widths)
        return self._with_infestation(replace(result, counted=counted, detections=counted, counts=counts, range=ranges))

    def _with_infestation(self, result: Result) -> Result:
        if (label := infesting_label(self.labels)) is None:
            return result
        found = result.counted[result.counted.labels == label]
        clusters = Clusters(found.corners, None) if label == CLUSTER else clusters_of(found)
        cover = round(union_area(clusters.corners) / (result.width * result.height), 7)
        level = self.levels.level(cover, len(found) > 0) if result.quality == "ok" else None
        return replace(result, clusters=clusters, cover=cover, level=level)

    def _find(self, photo: Pyramid, floor: float) -> Boxes:
        if self.thorough:
            return find_in_views(photo, self._find_once, self.model.plan, floor)
        return self._find_once(photo, self.model.plan, floor)

    def _find_once(self, photo: Pyramid, plan: RunPlan, floor: float) -> Boxes:
        return find_insects(photo, self._runtime, plan, self.labels, floor, self._runtime.executor.map)


def above_thresholds(found: Boxes, thresholds: dict[str, float]) -> Boxes:
    """The finds that count."""
    counts = np.zeros(len(found), bool)
    for label, threshold in thresholds.items():
        counts |= (found.labels == label) & (found.scores >= threshold)
    counted = found[counts]
    return counted[outer_scores(counted) == 0] if CLUSTER in thresholds else counted
