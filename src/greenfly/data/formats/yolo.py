"""YOLO: one text file a photo, one object a line, in fractions of the photo."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from greenfly.core.sample import Sample
from greenfly.data.class_names import ClassNames, encode_class_list
from greenfly.data.formats.base import LabelFile, RawLabels
from greenfly.io.documents import read_text
from greenfly.io.numbers import parse_number


def read(file: LabelFile) -> list[RawLabels]:
    """Notes are text files too, so one that no photo is named after counts only if it holds boxes."""
    classes = file.classes()
    raw = RawLabels(file.path, in_fractions=True, looked_for=classes.looked_for)
    try:
        _add_lines(raw, classes)
    except ValueError:
        if file.has_photo:
            raise
        return []
    return [raw] if raw.boxes or file.has_photo else []


def _add_lines(raw: RawLabels, classes: ClassNames) -> None:
    for line_number, line in enumerate(read_text(raw.file).splitlines(), 1):
        if words := line.partition("#")[0].split():
            try:
                _add_line(raw, words, classes)
            except ValueError as error:
                raise ValueError(f"line {line_number}: {error}") from None


def _add_line(raw: RawLabels, words: list[str], classes: ClassNames) -> None:
    """A class; then a centre and size, or the vertices of a polygon or an oriented box; then perhaps a score."""
    index, *values = map(parse_number, words)
    if len(values) < 4 or index < 0 or not index.is_integer():
        raise ValueError("expected a class number and at least four coordinates")
    name = raw.class_name(int(index), classes)
    if classes.has_keypoints:
        del values[4:]
    if len(values) % 2:
        raw.predicted = True
        values.pop()
    if len(values) == 4:
        x, y, width, height = values
        raw.boxes.append((name, (x - width / 2, y - height / 2, x + width / 2, y + height / 2)))
    else:
        raw.add_outline(name, values[::2], values[1::2])


def encode(samples: Mapping[str, Sample], labels: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    yield encode_class_list(labels)
    indices = {label: index for index, label in enumerate(labels)}
    for photo, sample in samples.items():
        fractions = np.hstack([sample.boxes.centres, sample.boxes.sizes]) / ((sample.width, sample.height) * 2)
        lines = (
            f"{indices[label]} {' '.join(f'{value:.8f}' for value in box)}\n"
            for label, box in zip(sample.boxes.labels.tolist(), fractions.tolist(), strict=True)
        )
        yield f"{Path(photo).stem}.txt", "".join(lines).encode()
