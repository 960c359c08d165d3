"""Writing folds of patches, photo by photo, so that memory does not grow with the set."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from greenfly.core.clusters import CLUSTER
from greenfly.core.sample import Sample
from greenfly.core.stream import stream
from greenfly.data.clusters.folds import VIEW, Folds
from greenfly.data.clusters.labels import Labels, Variant
from greenfly.data.clusters.patches import Cutting, cut_patches
from greenfly.data.clusters.regions import RegionSource
from greenfly.data.clusters.statistics import PhotoFacts
from greenfly.data.duplicates import CUT_FROM
from greenfly.data.formats.class_names import encode_class_list
from greenfly.data.formats.layout import METADATA
from greenfly.data.formats.voc import encode_voc_file
from greenfly.data.formats.write import unique_names
from greenfly.images.draw import encode_jpeg
from greenfly.images.read import read_photo
from greenfly.io.tables import CsvFile

_QUALITY = 95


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
                (folder / path).write_bytes(encode_jpeg(patch.cut(pixels, size), _QUALITY))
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
