"""Writing a data set with pictures added to its training part."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from greenfly.core.sample import Dataset, Sample
from greenfly.data.augment import Augmentation, Picture
from greenfly.data.metadata import part_of
from greenfly.data.pool import PhotoPool
from greenfly.data.write import write_dataset
from greenfly.errors import GreenflyError
from greenfly.images.draw import encode_jpeg
from greenfly.images.pyramid import Pyramid
from greenfly.io.files import new_folder

MADE_BY, MADE_FROM = "made_by", "made_from"

_ZOOMS = (0.5, 1.5)
_MEMORY = 5e8


def expand_dataset(dataset: Dataset, out: Path, augmentation: Augmentation, times: float, seed: int) -> dict[str, int]:
    """Write `out`/train, with `times` as many pictures as there are training photos, and `out`/val as it was.

    Gives the number of pictures of each kind.
    """
    validation = [sample for sample in dataset.samples if part_of(sample) == "val"]
    learned = [sample for sample in dataset.samples if part_of(sample) != "val"]
    if not learned:
        raise GreenflyError(f"{dataset.root}: all its photos are for validation. Name the folder that holds train too.")
    rng = np.random.default_rng(seed)
    with new_folder(out) as staging, tempfile.TemporaryDirectory(dir=staging.parent, prefix=".") as scratch:
        pool = PhotoPool(learned, _MEMORY, 1.0, rng)
        paths = (Path(scratch, f"added-{number + 1}.jpg") for number in range(round(len(learned) * (times - 1))))
        added = [_added(pool, augmentation, path, rng) for path in paths]
        folders = ["train"] * (len(learned) + len(added)) + ["val"] * len(validation)
        write_dataset([*learned, *added, *validation], dataset.labels, staging, "voc", folders=folders)
    return {"training photos": len(learned), "added pictures": len(added), "validation photos": len(validation)}


def originals(samples: Sequence[Sample]) -> Sequence[Sample]:
    """Without the added pictures, which would carry a photo across any split. A set of nothing else stays whole."""
    return [sample for sample in samples if MADE_FROM not in sample.metadata] or samples


def made_from(photos: Sequence[Sample], samples: Sequence[Sample]) -> list[Sample]:
    """The added pictures among `samples` that show nothing but these photos, so that no held-out one leaks in."""
    own = set(photos)
    added = [sample for sample in samples if MADE_FROM in sample.metadata and sample not in own]
    allowed = {photo.digest for photo in photos} if added else set()
    return [sample for sample in added if allowed.issuperset(sample.metadata[MADE_FROM].split())]


def _added(pool: PhotoPool, augmentation: Augmentation, path: Path, rng: np.random.Generator) -> Sample:
    sources: list[Sample] = []

    def draw() -> Picture:
        sample, levels = pool.draw(rng, by_boxes=False)
        zoom = float(rng.uniform(*_ZOOMS)) if sources else 1.0  # The first photo gives the picture its size.
        sources.append(sample)
        return Picture(Pyramid(levels[0]).at(zoom), sample.boxes.with_corners(sample.boxes.corners * zoom))

    pixels, boxes = augmentation.make(draw, rng)
    path.write_bytes(encode_jpeg(pixels, 95))
    metadata = {
        MADE_BY: " and ".join(name for name, used in vars(augmentation).items() if used),
        MADE_FROM: " ".join(dict.fromkeys(sample.digest for sample in sources)),
    }
    unsought = frozenset().union(*(sample.unsought for sample in sources)) - set(boxes.labels.tolist())
    return Sample(path, pixels.shape[1], pixels.shape[0], boxes, metadata, unsought)
