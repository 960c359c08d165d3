"""Write labelled photos as a new data set."""

import itertools
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from greenfly.core.sample import Sample
from greenfly.data.formats.coco import encode_coco
from greenfly.data.formats.layout import METADATA, SIDECAR
from greenfly.data.formats.match import stem_key
from greenfly.data.formats.sidecar import encode_sidecar
from greenfly.data.formats.voc import encode_voc
from greenfly.data.formats.yolo import encode_description, encode_yolo
from greenfly.data.metadata import FOLDER, SOURCE_FOLDER, encode_metadata
from greenfly.errors import GreenflyError
from greenfly.images.find import OUTPUT_MARKER, PHOTO_SUFFIXES
from greenfly.io.files import new_folder
from greenfly.io.text import plain_text

LabelFormat = Literal["voc", "coco", "yolo"]

_ENCODERS = {"voc": encode_voc, "coco": encode_coco, "yolo": encode_yolo}
_RESERVED_STEMS = ("classes", "class_names", "test")  # their label files would be taken for lists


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
            (staging / "data.yaml").write_bytes(encode_description(groups, labels))
    return [written[position] for position in range(len(samples))]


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
    for name, content in _ENCODERS[label_format](samples, labels):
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
