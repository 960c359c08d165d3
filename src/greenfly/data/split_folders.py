"""Writing a split as folders that `train` and `evaluate` take."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from greenfly.core.sample import Dataset, Sample
from greenfly.data.formats.write import LabelFormat, write_dataset
from greenfly.errors import GreenflyError

PARTS = ("train", "val", "test")


def write_parts(dataset: Dataset, parts: Mapping[str, Sequence[Sample]], out: Path, label_format: LabelFormat) -> None:
    _refuse_empty(dataset, parts)
    samples = [sample for part in parts.values() for sample in part]
    folders = [name for name, part in parts.items() for _ in part]
    write_dataset(samples, dataset.labels, out, label_format, folders=folders)


def write_folds(dataset: Dataset, folds: Mapping[str, Sequence[Sample]], out: Path, label_format: LabelFormat) -> None:
    """For each fold, a whole data set whose test is that fold."""
    _refuse_empty(dataset, folds)
    for name, fold in folds.items():
        rest = [sample for other, part in folds.items() if other != name for sample in part]
        write_parts(dataset, {"train": rest, "test": fold}, out / name, label_format)


def _refuse_empty(dataset: Dataset, parts: Mapping[str, Sequence[Sample]]) -> None:
    if (filled := sum(map(bool, parts.values()))) < len(parts):
        raise GreenflyError(
            f"{dataset.root}: with near-duplicates and groups kept together, its photos fill only {filled} of "
            f"{len(parts)} parts. Ask for fewer parts, or label other scenes."
        )
