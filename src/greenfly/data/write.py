"""Writing labelled photos as a new data set."""

import itertools
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import yaml

from greenfly.core.sample import Dataset, Sample
from greenfly.data import LabelFormat
from greenfly.data.formats import FORMATS, LABEL_SUFFIXES
from greenfly.data.formats.masks import find_masks
from greenfly.data.held_out import TEST, find_test_photos, is_test_data, is_test_folder
from greenfly.data.layout import METADATA, PART_NAMES, SIDECAR, PhotoIndex, stem_key, survey
from greenfly.data.metadata import FOLDER, SOURCE_FOLDER, encode_metadata, encode_sidecar
from greenfly.data.split import PARTS, split_samples
from greenfly.errors import GreenflyError
from greenfly.images.find import OUTPUT_MARKER, PHOTO_SUFFIXES
from greenfly.io.files import new_folder
from greenfly.io.text import plain_text

# Their label files would be taken for lists.
_RESERVED_STEMS = ("classes", "class_names", "test", "train-photos", "val-photos")
_TRAIN_TO_VAL = (9, 1)


def write_dataset(
    samples: Sequence[Sample],
    labels: Sequence[str],
    out: Path,
    label_format: LabelFormat,
    *,
    folders: Sequence[str | Path] | None = None,
    predicted: bool = False,
) -> list[Path]:
    """Copy the photos into the new folder `out`, beside their labels and metadata, and give their new paths.

    `folders` gives each sample a subfolder, such as train or test; each can be read on its own. `predicted` marks the
    labels as a model's. The folder appears whole or not at all.
    """
    groups: dict[Path, list[int]] = {}
    for position, (_, folder) in enumerate(zip(samples, folders or ["."] * len(samples), strict=True)):
        groups.setdefault(Path(folder), []).append(position)
    written: dict[int, Path] = {}
    with new_folder(out) as staging:
        for folder, members in groups.items():
            names = unique_names([samples[position].photo for position in members])
            named = {name: _moved(samples[position], folder) for name, position in zip(names, members, strict=True)}
            _write_folder(staging / folder, named, labels, label_format, predicted)
            written.update(zip(members, (out / folder / name for name in names), strict=True))
        if label_format == "yolo":
            photos = {path.relative_to(out): samples[position] for position, path in written.items()}
            for name, content in _describe_for_yolo(photos, labels):
                (staging / name).write_bytes(content)
    return [written[position] for position in range(len(samples))]


def convert_dataset(dataset: Dataset, source: Path, out: Path, label_format: LabelFormat) -> None:
    """Write it again in the same folders, less such as `images`. Test photos, however marked, go to a test/."""
    layout = survey(source, LABEL_SUFFIXES)
    masks = find_masks(layout)
    index = PhotoIndex(layout.root, (picture for picture in layout.pictures if picture not in masks))
    held_out, all_held_out = find_test_photos(layout, index), is_test_data(source)
    folders = []
    for sample in dataset.samples:
        place = index.place(sample.photo)
        if all_held_out or sample.photo in held_out:
            if TEST not in map(str.lower, place) and not is_test_folder(out):
                place = (TEST, *place)
        elif held_out and not place:  # other trainers search subfolders, and would find test/ below these
            place = ("train",)
        folders.append(Path(*place))
    write_dataset(dataset.samples, dataset.labels, out, label_format, folders=folders)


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


def _describe_for_yolo(photos: Mapping[Path, Sample], labels: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """A data.yaml with the `train` and `val` that Ultralytics demands. `photos` are by their place in the new set."""
    parts: dict[str, list[Path]] = {part: [] for part in PARTS}
    for photo in photos:
        folders = [name.lower() for name in photo.parent.parts]
        parts[next((part for name, part in PART_NAMES.items() if name in folders), "train")].append(photo)
    train, val = parts["train"], parts["val"]
    folders_of = {part: sorted({photo.parent for photo in members}) for part, members in parts.items()}
    entries: dict[str, object] = {part: [each.as_posix() for each in folders_of[part]] or None for part in PARTS}
    every_folder = {photo.parent for photo in photos}
    # It searches subfolders too, so only lists keep a folder's photos from those below it.
    if (train and not val) or any(above in every_folder for folder in every_folder for above in folder.parents):
        if not val:
            held = set(split_samples([photos[photo] for photo in train], _TRAIN_TO_VAL)[1])
            train, val = ([photo for photo in train if (photos[photo] in held) == side] for side in (False, True))
        # A single scene cannot be split.
        for part, members in (("train", train), ("val", val or train)):
            entries[part] = name = f"{part}-photos.txt"
            yield name, "".join(f"./{photo.as_posix()}\n" for photo in members).encode()
    description = {part: entry for part, entry in entries.items() if entry or part != TEST}
    description["names"] = dict(enumerate(labels))
    warning = "" if val or not train else "# One scene cannot be split: scores on `val` say nothing of new photos.\n"
    yield "data.yaml", (warning + yaml.safe_dump(description, sort_keys=False, allow_unicode=True)).encode()


def _write_folder(
    folder: Path, samples: dict[str, Sample], labels: Sequence[str], label_format: LabelFormat, predicted: bool
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, sample in samples.items():
        try:
            source = sample.photo.open("rb")
        except OSError as error:
            raise GreenflyError(f"{sample.photo}: it cannot be copied ({error.strerror}). Was it moved?") from error
        with source, (folder / name).open("xb") as copy:
            shutil.copyfileobj(source, copy)
    encode = FORMATS[label_format].encode
    assert encode, f"{label_format} is in LabelFormat, but has no encoder"
    for name, content in encode(samples, labels):
        (folder / name).write_bytes(content)
    if table := encode_metadata(samples):
        (folder / METADATA).write_bytes(table)
    (folder / SIDECAR).write_bytes(encode_sidecar(samples, predicted))
    if predicted:  # or the next count would find these copies too
        (folder / OUTPUT_MARKER).touch()


def _moved(sample: Sample, folder: Path) -> Sample:
    """A folder often stands for a plot or a board, so a photo that leaves its own remembers it."""
    metadata = dict(sample.metadata)
    if (source := metadata.pop(FOLDER, ".")) not in (".", folder.as_posix()):
        metadata.setdefault(SOURCE_FOLDER, source)
    return replace(sample, metadata=metadata)


def unique_names(photos: Sequence[Path]) -> list[str]:
    """Stems differ even without case, since label files are named after them: leaf.jpg, Leaf-2.png."""
    taken = set(_RESERVED_STEMS)
    numbers: dict[str, Iterator[int]] = {}
    names = []
    for photo in photos:
        suffix = photo.suffix if photo.suffix.lower() in PHOTO_SUFFIXES else ".jpg"
        first = stem = re.sub(r"\\|^[.\s]", "_", plain_text(photo.stem))
        while stem_key(stem) in taken:
            stem = f"{first}-{next(numbers.setdefault(stem_key(first), itertools.count(2)))}"
        taken.add(stem_key(stem))
        names.append(stem + suffix)
    return names
