"""What a data set holds and what is wrong with it, and contact sheets on which misplaced labels stand out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.core.geometry import overlaps
from greenfly.core.sample import Dataset, Fault, Sample
from greenfly.data.duplicates import Duplicate, compare_photos, linked_groups
from greenfly.data.metadata import FOLDER, part_of
from greenfly.images.draw import draw_overlay, encode_jpeg
from greenfly.images.find import OUTPUT_MARKER
from greenfly.images.pyramid import read_reduced

_SAME_OBJECT_IOU = 0.9
_SIDE, _GAP = 480, 8  # of a contact sheet's tiles, in pixels
_COLUMNS, _ROWS = 6, 5


class SizeBin(NamedTuple):
    """The boxes whose long side is at least `low` pixels and less than `high`."""

    low: int
    high: int
    boxes: int


@dataclass(frozen=True, eq=False)
class Check:
    """`samples` are the photos that can be read; the numbers are theirs."""

    samples: list[Sample]
    boxes_by_label: dict[str, int]
    photos_by_folder: dict[str, int]
    sizes: list[SizeBin]
    faults: list[Fault]

    def to_record(self) -> dict[str, Any]:
        counts = [len(sample.boxes) for sample in self.samples]
        return {
            "photos": len(counts),
            "clean_photos": counts.count(0),
            "boxes": sum(counts),
            "most_boxes_in_a_photo": max(counts, default=0),
            "boxes_by_label": self.boxes_by_label,
            "photos_by_folder": self.photos_by_folder,
            "sizes": [size._asdict() for size in self.sizes],
            "faults": [{"file": str(each.file), "kind": each.kind, "message": each.message} for each in self.faults],
        }


def check_dataset(dataset: Dataset) -> Check:
    duplicates, unreadable = compare_photos(dataset.samples)
    samples = [sample for index, sample in enumerate(dataset.samples) if index not in unreadable]
    faults = [*dataset.faults, *_near_duplicates(dataset.samples, duplicates)]
    for index, error in unreadable.items():
        photo = dataset.samples[index].photo
        faults.append(Fault(photo, "unreadable", str(error).removeprefix(f"{photo}: ")))
    faults += (fault for sample in samples for fault in _boxed_twice(sample))
    boxes = Boxes.join(sample.boxes for sample in samples)
    return Check(
        samples=samples,
        boxes_by_label=boxes.counts(dataset.labels),
        photos_by_folder=dict(Counter(sample.metadata[FOLDER] for sample in samples)),
        sizes=_size_histogram(boxes.lengths),
        faults=sorted(faults, key=lambda fault: fault.file),
    )


def _size_histogram(lengths: Floats) -> list[SizeBin]:
    """One bin for each doubling, from the smallest box to the largest."""
    counts = np.bincount(np.log2(np.maximum(lengths, 1)).astype(np.intp)).tolist()
    bins = [SizeBin(2**power if power else 0, 2 ** (power + 1), count) for power, count in enumerate(counts)]
    return bins[next((power for power, count in enumerate(counts) if count), 0) :]


def _boxed_twice(sample: Sample) -> Iterator[Fault]:
    """Reading has dropped exact repeats. These differ a little, or in their label."""
    boxes = sample.boxes
    first, second, overlap = overlaps(boxes.corners, boxes.corners)
    twice = (first < second) & (overlap >= _SAME_OBJECT_IOU)
    for one, other in zip(first[twice], second[twice], strict=True):
        x, y = boxes.centres[one]
        labels = f"{boxes.labels[one]} and {boxes.labels[other]}"
        message = f"two boxes ({labels}) nearly coincide at {x:.0f}, {y:.0f}. Remove one if they mark one insect."
        yield Fault(sample.photo, "duplicated", message)


def _near_duplicates(samples: Sequence[Sample], duplicates: Sequence[Duplicate]) -> Iterator[Fault]:
    """One fault for each photo of a group but the first."""
    reasons = {index: pair.reason for pair in duplicates for index in (pair.first, pair.second)}
    for leader, *others in linked_groups(len(samples), ((pair.first, pair.second) for pair in duplicates)):
        for index in others:
            message = f"it goes with {samples[leader].photo}: {reasons[index]}."
            if len(parts := {part_of(samples[leader]), part_of(samples[index])} - {""}) > 1:
                advice = f" They lie in {' and '.join(sorted(parts))}, which flatters the scores. Move one."
                yield Fault(samples[index].photo, "near-duplicate across parts", message + advice)
            else:
                yield Fault(samples[index].photo, "near-duplicate", message)


def write_contact_sheets(samples: Sequence[Sample], labels: Sequence[str], folder: Path) -> None:
    (folder / OUTPUT_MARKER).touch()  # or the sheets would be taken for photos
    for number, start in enumerate(range(0, len(samples), _COLUMNS * _ROWS), 1):
        tiles = [_tile(sample, labels) for sample in samples[start : start + _COLUMNS * _ROWS]]
        (folder / f"contact-sheet-{number:03}.jpg").write_bytes(encode_jpeg(_sheet(tiles), 85))


def _tile(sample: Sample, labels: Sequence[str]) -> Pixels:
    pixels = read_reduced(sample.photo, _SIDE)
    scale = (pixels.shape[1] / sample.width, pixels.shape[0] / sample.height) * 2
    name = Path(sample.metadata[FOLDER], sample.photo.name).as_posix()
    return draw_overlay(
        pixels, sample.boxes.with_corners(sample.boxes.corners * scale), sample.boxes.counts(labels), name
    )


def _sheet(tiles: Sequence[Pixels]) -> Pixels:
    height, width = np.max([tile.shape[:2] for tile in tiles], axis=0) + _GAP
    rows, columns = -(-len(tiles) // _COLUMNS), min(len(tiles), _COLUMNS)
    sheet = np.full((rows * height + _GAP, columns * width + _GAP, 3), 255, np.uint8)
    for index, tile in enumerate(tiles):
        top, left = index // _COLUMNS * height + _GAP, index % _COLUMNS * width + _GAP
        sheet[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
    return sheet
