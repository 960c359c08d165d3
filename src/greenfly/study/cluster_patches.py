"""The cluster study's patches. They are cut once, and every variant of their labels comes from one record."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from greenfly.core.sample import Dataset, Sample
from greenfly.data.clusters.folds import make_folds
from greenfly.data.clusters.labels import Labels, Variant
from greenfly.data.clusters.patches import Cutting
from greenfly.data.clusters.regions import RegionSource
from greenfly.data.clusters.write import write_patches
from greenfly.errors import GreenflyError
from greenfly.io.files import new_folder

_FOLDER, _RECORD = "patches", ".clusters.json"


@dataclass(frozen=True, eq=False)
class CutSet:
    folds: list[list[Path]]
    notes: list[str]
    _wholes: dict[Path, tuple[Sample, Labels]]
    _patches: dict[Path, list[tuple[Sample, Labels]]]
    _labelled: dict[tuple[Path, Variant], list[Sample]] = field(default_factory=dict)
    """Every fold but one learns from a photo's patches, so they are made once."""

    def whole(self, photo: Path, variant: Variant) -> Sample:
        sample, labels = self._wholes[photo]
        return sample.relabelled(variant.boxes(labels))

    def patches(self, photos: Sequence[Path], variant: Variant, keep_emptied: bool = False) -> list[Sample]:
        for photo in photos:
            if (photo, variant) not in self._labelled:
                own = [sample.relabelled(variant.boxes(labels)) for sample, labels in self._patches[photo]]
                self._labelled[photo, variant] = own
        patches = (patch for photo in photos for patch in self._labelled[photo, variant])
        return [patch for patch in patches if keep_emptied or len(patch.boxes)]


def cut_set(
    dataset: Dataset,
    source: RegionSource,
    count: int,
    cutting: Cutting,
    group: str | None,
    seed: int,
    out: Path,
    claim: Callable[[], None],
) -> CutSet:
    """`claim` takes the study's folder, once the photos are known to be of use."""
    folder = out / _FOLDER
    folds = None if (folder / _RECORD).exists() else make_folds(dataset, source, count, group, seed)
    claim()
    if folds:
        numbers = {sample: number for number, sample in enumerate(dataset.samples)}
        order = [numbers[sample] for fold in folds.photos for sample in fold]
        with new_folder(folder) as staging:
            photos = [
                [
                    number,
                    cut.facts.fold,
                    _listed(cut.labels),
                    {str(path): _listed(own) for path, own in cut.patches.items()},
                ]
                for number, cut in zip(order, write_patches(folds, source, cutting, Variant(), staging), strict=True)
            ]
            notes = [f"Clusters: {source.description}.", *folds.notes()]
            (staging / _RECORD).write_text(json.dumps({"notes": notes, "photos": photos}))
    try:
        return _read(json.loads((folder / _RECORD).read_bytes()), dataset, count, cutting.size, folder)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise GreenflyError(f"{folder}: its record is damaged ({error}). Delete it, and repeat the command.") from error


def _read(record: dict[str, Any], dataset: Dataset, count: int, size: int, folder: Path) -> CutSet:
    cut = CutSet([[] for _ in range(count)], record["notes"], {}, {})
    for number, fold, whole, patches in record["photos"]:
        sample = replace(dataset.samples[number], unsought=frozenset())
        cut.folds[fold - 1].append(sample.photo)
        cut._wholes[sample.photo] = sample, _labels(whole)
        cut._patches[sample.photo] = [
            (Sample(folder / path, size, size, sample.boxes[:0]), _labels(own)) for path, own in patches.items()
        ]
    return cut


def _listed(labels: Labels) -> list[list[int]]:
    rows: list[list[int]] = np.column_stack(labels).astype(int).tolist()
    return rows


def _labels(rows: list[list[int]]) -> Labels:
    table = np.array(rows, np.float64).reshape(-1, 5)
    return Labels(table[:, :4], table[:, 4])
