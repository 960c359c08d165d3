"""The photos that speed.py times: 6 x 4 small ones joined into one of 3840 x 2560, and hard ones of 12 MP."""

import itertools
import json
import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

SIDE, COLUMNS, ROWS = 640, 6, 4
VARIANTS = 3


@dataclass(frozen=True)
class Photos:
    small: Path
    sparse: list[Path]
    dense: list[Path]
    hard: list[Path]
    sparse_aphids: int
    dense_aphids: int


def make_photos(data: Path, scratch: Path) -> Photos:
    """Sparse photos repeat the quarter of sorghum with the fewest labelled aphids, dense ones that with the most.

    Hard ones are strangers' colonies: two of 30 photos joined, and two of one enlarged.
    """
    colonies, data = sorted((data / "colonies/test").glob("*.jpg")), data / "sorghum/test"
    hard = [_join((3 * colonies)[shift : shift + 30], scratch / f"joined{shift}.jpg") for shift in (0, 7)]
    for photo in colonies[:2]:
        Image.open(photo).resize((4000, 3000), Image.Resampling.BICUBIC).save(scratch / photo.name, quality=90)
        hard.append(scratch / photo.name)
    coco = json.loads((data / "annotations.json").read_text())
    boxes = Counter(annotation["image_id"] for annotation in coco["annotations"])
    aphids = {data / image["file_name"]: boxes[image["id"]] for image in coco["images"]}
    ranked = sorted(aphids, key=aphids.__getitem__)
    quarter = max(len(ranked) // 4, 1)
    few, many = (
        list(itertools.islice(itertools.cycle(pool), COLUMNS * ROWS)) for pool in (ranked[:quarter], ranked[-quarter:])
    )
    return Photos(
        small=ranked[len(ranked) // 2],
        sparse=[_join(few[shift:] + few[:shift], scratch / f"sparse{shift}.jpg") for shift in range(VARIANTS)],
        dense=[_join(many[shift:] + many[:shift], scratch / f"dense{shift}.jpg") for shift in range(VARIANTS)],
        hard=hard,
        sparse_aphids=sum(aphids[photo] for photo in few),
        dense_aphids=sum(aphids[photo] for photo in many),
    )


def _join(parts: list[Path], target: Path) -> Path:
    joined = Image.new("RGB", (COLUMNS * SIDE, len(parts) // COLUMNS * SIDE))
    for index, part in enumerate(parts):
        with Image.open(part) as image:
            joined.paste(image.resize((SIDE, SIDE)), (index % COLUMNS * SIDE, index // COLUMNS * SIDE))
    joined.save(target, quality=90)
    return target


@contextmanager
def linked_folder(photos: list[Path], number: int) -> Iterator[Path]:
    """A folder of `number` hard links to the photos. Symbolic links to one file would be counted once."""
    with tempfile.TemporaryDirectory(dir=photos[0].parent) as folder:
        for index in range(number):
            os.link(photos[index % len(photos)], Path(folder, f"{index:05}.jpg"))
        yield Path(folder)
