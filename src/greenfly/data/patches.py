"""The cluster paper's data set: photos dealt into folds, cut into patches, and described as in Figure 2 and Table 1.

The folds come first, so that no photo is in two. Patches are written photo by photo, so that memory stays flat.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from greenfly.core.boxes import Floats, Pixels
from greenfly.core.geometry import overlapping_pairs
from greenfly.core.kinds import CLUSTER
from greenfly.core.sample import Dataset, Sample
from greenfly.core.stream import stream
from greenfly.data.class_names import encode_class_list
from greenfly.data.cluster_labels import Labels, Region, RegionSource, Variant, mask_regions
from greenfly.data.duplicates import CUT_FROM, Comparison, compare_photos, fullest_of_each_scene
from greenfly.data.expand import originals
from greenfly.data.formats.voc import encode_voc_file
from greenfly.data.layout import METADATA
from greenfly.data.split import split_samples
from greenfly.data.write import unique_names
from greenfly.errors import GreenflyError
from greenfly.images.draw import encode_jpeg
from greenfly.images.read import read_photo
from greenfly.io.tables import CsvFile

VIEW = "view"

_JPEG_QUALITY = 95
_AREA_EDGES = (0, 100, 200, 500, 1_000, 1_500, 2_000, 5_000, 10_000, 100_000, np.inf)


@dataclass(frozen=True, eq=False)
class Folds:
    photos: list[list[Sample]]
    duplicates: list[Sample]
    """Those that were removed."""

    def notes(self) -> list[str]:
        views = Counter(sample.metadata.get(VIEW, "") for fold in self.photos for sample in fold)
        notes = [f"Near-duplicate photos removed: {len(self.duplicates):,}."]
        if set(views) == {""}:
            return [*notes, f"The photos have no metadata column `{VIEW}`, so the folds are not stratified."]
        return notes + [
            f"The view {view or '(none)'} has fewer photos ({count}) than there are folds, so some folds lack it."
            for view, count in sorted(views.items())
            if count < len(self.photos)
        ]


def remove_near_duplicates(samples: Sequence[Sample]) -> list[Sample]:
    comparison = compare_photos(samples)
    comparison.refuse_unreadable()
    return fullest_of_each_scene(samples, comparison)


def make_folds(dataset: Dataset, source: RegionSource, count: int, group: str | None, seed: int) -> Folds:
    """Each view is spread evenly over the folds."""
    samples = originals(dataset.samples)
    if not any(map(source.regions, samples)):
        raise GreenflyError(
            f"{dataset.root}: it has no clusters ({source.description}). A cluster is six or more aphids close "
            "together. Label denser photos, or give a larger --link."
        )
    kept = remove_near_duplicates(samples)
    stratify = VIEW if any(VIEW in sample.metadata for sample in kept) else None
    folds = split_samples(kept, [1] * count, seed=seed, stratify=stratify, group=group, comparison=Comparison([], {}))
    if (filled := sum(map(bool, folds))) < count:
        raise GreenflyError(
            f"{dataset.root}: its different photos fill only {filled} of {count} folds. Give fewer --folds."
        )
    used = set(kept)
    return Folds(folds, [sample for sample in samples if sample not in used])


@dataclass(frozen=True)
class Cutting:
    size: int = 400
    overlap: float = 0.5

    def starts(self, length: int) -> list[int]:
        """The last patch is moved back to end at the photo's edge, so nothing is left out."""
        last = max(length - self.size, 0)
        return [*range(0, last, max(round(self.size * (1 - self.overlap)), 1)), last]


class Patch(NamedTuple):
    left: int
    top: int
    labels: Labels

    def cut(self, pixels: Pixels, size: int) -> Pixels:
        """A photo that is smaller than a patch is filled up with black."""
        part = pixels[self.top : self.top + size, self.left : self.left + size]
        return np.pad(part, [(0, size - part.shape[0]), (0, size - part.shape[1]), (0, 0)])


def cut_patches(regions: Sequence[Region], width: int, height: int, cutting: Cutting) -> Iterator[Patch]:
    """The patches that hold any part of a cluster. Each connected part that a patch shows gets its own box."""
    size = cutting.size
    windows = np.array([(x, y, x + size, y + size) for y in cutting.starts(height) for x in cutting.starts(width)])
    window, region = overlapping_pairs(windows.astype(np.float64), Labels.of(regions).corners)
    for number in np.unique(window):
        left, top = windows[number, :2].tolist()
        shown = (regions[index] for index in region[window == number])
        if parts := [part for each in shown for part in _parts_within(each, left, top, size)]:
            yield Patch(left, top, Labels.of(parts))


def _parts_within(region: Region, left: int, top: int, size: int) -> list[Region]:
    x, y = region.left - left, region.top - top
    shown = np.ascontiguousarray(region.mask[max(-y, 0) : size - y, max(-x, 0) : size - x])
    return mask_regions(shown, max(x, 0), max(y, 0))


class PhotoFacts(NamedTuple):
    fold: int
    """From 1."""
    view: str
    areas: Floats
    patches: int
    boxes: int


class CutPhoto(NamedTuple):
    facts: PhotoFacts
    labels: Labels
    patches: dict[Path, Labels]
    """By their paths within the folder, before any variant's steps."""


def write_patches(
    folds: Folds, source: RegionSource, cutting: Cutting, variant: Variant, folder: Path
) -> Iterator[CutPhoto]:
    """Fill `folder`/fold-N with the patches that the variant leaves a box in, and their VOC files."""
    photos = [(number, sample) for number, fold in enumerate(folds.photos, 1) for sample in fold]
    stems = [Path(name).stem for name in unique_names([sample.photo for _, sample in photos])]

    def cut(index: int) -> CutPhoto:
        (fold, sample), size = photos[index], cutting.size
        regions, pixels, patches, boxes = source.regions(sample), None, {}, 0
        for patch in cut_patches(regions, sample.width, sample.height, cutting):
            if len(kept := variant.boxes(patch.labels)):
                pixels = read_photo(sample.photo).pixels if pixels is None else pixels
                path = Path(f"fold-{fold}", f"{stems[index]}_{patch.left}_{patch.top}.jpg")
                (folder / path).write_bytes(encode_jpeg(patch.cut(pixels, size), _JPEG_QUALITY))
                (folder / path).with_suffix(".xml").write_bytes(
                    encode_voc_file(path.name, Sample(path, size, size, kept))
                )
                patches[path], boxes = patch.labels, boxes + len(kept)
        whole = Labels.of(regions)
        return CutPhoto(
            PhotoFacts(fold, sample.metadata.get(VIEW, ""), whole.areas, len(patches), boxes), whole, patches
        )

    for number in range(len(folds.photos)):
        (folder / f"fold-{number + 1}").mkdir()
    name, class_list = encode_class_list([CLUSTER])
    (folder / name).write_bytes(class_list)
    with CsvFile(folder / METADATA, ["photo", CUT_FROM, VIEW]) as metadata:
        for stem, photo in zip(stems, stream(cut, range(len(photos))), strict=True):
            metadata.append([path.as_posix(), stem, photo.facts.view] for path in photo.patches)
            yield photo


def statistics_tables(photos: Sequence[PhotoFacts]) -> Iterator[tuple[str, list[list[str]]]]:
    """Each with a name for its file."""
    areas = np.concatenate([photo.areas for photo in photos])
    yield "table-1", _patches_by_fold(photos)
    yield (
        "masks",
        [["Masks", "Median area", "Mean area"], [str(len(areas)), f"{np.median(areas):.0f}", f"{areas.mean():.0f}"]],
    )
    yield "mask-sizes", _size_histogram(areas)
    yield "views", _share_by_view(photos)


def _patches_by_fold(photos: Sequence[PhotoFacts]) -> list[list[str]]:
    parts = {str(fold): [each for each in photos if each.fold == fold] for fold in sorted({p.fold for p in photos})}
    rows = (
        [name, str(len(part)), str(sum(each.patches for each in part)), str(sum(each.boxes for each in part))]
        for name, part in (parts | {"sum": list(photos)}).items()
    )
    return [["Fold", "Photos", "Patches", "Boxes"], *rows]


def _size_histogram(areas: Floats) -> list[list[str]]:
    bins = zip(pairwise(_AREA_EDGES), np.histogram(areas, _AREA_EDGES)[0].tolist(), strict=True)
    rows = (
        [f"{low} to {high - 1}" if high < np.inf else f"from {low}", str(count), f"{count / len(areas):.3f}"]
        for (low, high), count in bins
    )
    return [["Mask area in pixels", "Masks", "Share"], *rows]


def _share_by_view(photos: Sequence[PhotoFacts]) -> list[list[str]]:
    table = [["View", "Photos", "Share of photos", "Masks"]]
    for view in sorted({photo.view for photo in photos}):
        masks = [len(photo.areas) for photo in photos if photo.view == view]
        table.append([view or "(none)", str(len(masks)), f"{len(masks) / len(photos):.3f}", str(sum(masks))])
    return table
