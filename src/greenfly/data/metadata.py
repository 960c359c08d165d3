"""What label files cannot say about photos.

metadata.csv has a row a photo, with facts such as light, view or board. The sidecar, greenfly.json, marks a folder as
labelled upright, and remembers which boxes a model drew and which labels nobody looked for.
"""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path, PureWindowsPath

import numpy as np

from greenfly.core.boxes import Boxes
from greenfly.core.geometry import overlapping_pairs
from greenfly.core.sample import Fault, Sample
from greenfly.data.class_names import label_name
from greenfly.data.layout import (
    METADATA,
    PART_NAMES,
    SIDECAR,
    Layout,
    PhotoIndex,
    folded,
    is_within,
    place_of,
    stem_key,
)
from greenfly.errors import GreenflyError
from greenfly.io.documents import read_json, reading
from greenfly.io.tables import Table, csv_bytes, read_table
from greenfly.io.text import tidy_name, unguarded_text

FOLDER = "folder"
SOURCE_FOLDER = "source_folder"
_PHOTO_COLUMNS = ("photo", "file", "filename", "file_name", "file name", "image")
_RESAVING = 1.05  # pixels; LabelImg cuts off fractions, and moves an edge from 0 to 1


def read_metadata(
    layout: Layout, index: PhotoIndex, named: Path | None, faults: list[Fault]
) -> dict[Path, dict[str, str]]:
    """Each photo's filled cells, from the `named` table or else from every metadata.csv, the nearest winning."""
    found: dict[Path, dict[str, str]] = {}
    tables = [named] if named else [file for file in layout.settings if file.name.lower() == METADATA]
    for file in sorted(tables, key=lambda file: len(layout.folder_ruled_by(file).parts)):
        is_inside = is_within(file, layout.root)
        # A table above DATA also lists the photos of other folders, so it is no fault that they are missing.
        missing = faults if named or is_inside else []
        for photo, cells in _read_rows(file, file if is_inside else layout.root / file.name, index, missing).items():
            found.setdefault(photo, {}).update(cells)
    return found


def column_values(samples: Sequence[Sample], column: str) -> list[str]:
    """Each photo's value, empty where it has none."""
    columns = {name for sample in samples for name in sample.metadata}
    if column not in columns:
        raise GreenflyError(
            f"These photos have no column {column!r}, only: {', '.join(sorted(columns)) or 'none'}. "
            "Add it to a metadata.csv beside them."
        )
    return [sample.metadata.get(column, "") for sample in samples]


def part_of(sample: Sample) -> str:
    """`train`, `val` or `test`, by its folders; else empty."""
    names = sample.metadata.get(FOLDER, "").lower().split("/")
    return next((PART_NAMES[name] for name in names if name in PART_NAMES), "")


def encode_metadata(samples: Mapping[str, Sample]) -> bytes:
    """A table for photos by name; empty if there is nothing to say."""
    columns = list(dict.fromkeys(column for sample in samples.values() for column in sample.metadata))
    rows = [[name, *(sample.metadata.get(column, "") for column in columns)] for name, sample in samples.items()]
    return csv_bytes([["photo", *columns], *rows]) if columns else b""


def _read_rows(file: Path, anchor: Path, index: PhotoIndex, faults: list[Fault]) -> dict[Path, dict[str, str]]:
    return {photo: cells for (photo, _), cells in metadata_rows(file, anchor, index, faults).items()}


def metadata_rows(
    file: Path, anchor: Path, index: PhotoIndex, faults: list[Fault], part: str = ""
) -> dict[tuple[Path, str], dict[str, str]]:
    """The filled cells, by photo and by the column `part`, in which one photo's rows may differ."""
    table = _read_table(file)
    photo_column = next(column for column in _PHOTO_COLUMNS if column in table.columns)
    rows: dict[tuple[Path, str], dict[str, str]] = {}
    for line, row in table.rows.items():
        name = unguarded_text(row.pop(photo_column))
        if folder := unguarded_text(row.pop(FOLDER, "")):
            name = f"{folder}/{PureWindowsPath(name).name}"
        cells = {unguarded_text(key): value for key, cell in row.items() if (value := tidy_name(unguarded_text(cell)))}
        try:
            photo = index.find(anchor, name)
        except GreenflyError:
            raise GreenflyError(f"{file}: line {line}: several photos are called {name}. Add the folder.") from None
        if photo is None or not _agrees_on_folder(name, photo):
            faults.append(Fault(file, "missing photo", f"line {line}: there is no photo called `{name}`."))
        elif rows.setdefault((photo, folded(cells.get(part, ""))), cells) != cells:
            raise GreenflyError(f"{file}: line {line}: {name} has an earlier row with other values. Keep one of them.")
    return rows


def _agrees_on_folder(name: str, photo: Path) -> bool:
    """The row for train/leaf.jpg is not about test/leaf.jpg."""
    stated = place_of(PureWindowsPath(name).parts[:-1])
    return not stated or folded(stated[-1]) in map(folded, photo.absolute().parts)


def _read_table(file: Path) -> Table:
    def is_header(columns: Collection[str]) -> bool:
        return any(column in columns for column in _PHOTO_COLUMNS)

    with reading(file, "Save it as CSV."):
        table = read_table(file, is_header)
    if table is None:
        raise GreenflyError(f"{file}: no column is called `photo` or `file`. Add one with the photos' names.")
    return table


def encode_sidecar(samples: Mapping[str, Sample], predicted: bool) -> bytes:
    entries = {
        name: {
            "size": [sample.width, sample.height],
            "boxes": sample.boxes.corners.round(3).tolist(),
            "labels": sample.boxes.labels.tolist(),
        }
        for name, sample in samples.items()
        if predicted
    }
    unsought = {name: sorted(sample.unsought) for name, sample in samples.items() if sample.unsought}
    return json.dumps({"frame": "upright", "predictions": entries, "unsought": unsought}).encode()


class Sidecars:
    def __init__(self, settings: Iterable[Path]) -> None:
        self.upright_folders: set[Path] = set()
        # By name and size, not by folder: a tool's export may be unpacked anywhere near.
        self._predictions: dict[tuple[str, int, int], list[Boxes]] = {}
        self._unsought: dict[tuple[Path, str], set[str]] = {}
        for file in settings:
            if file.name == SIDECAR:
                self._read(file)

    def is_unchanged_prediction(self, sample: Sample) -> bool:
        predictions = self._predictions.get((stem_key(sample.photo.name), sample.width, sample.height), ())
        return any(same_boxes(sample.boxes, predicted) for predicted in predictions)

    def unsought(self, photo: Path) -> set[str]:
        """The labels in its folder's one class list that nobody looked for in this photo."""
        return self._unsought.get((photo.parent, stem_key(photo.name)), set())

    def _read(self, file: Path) -> None:
        with reading(file, "Restore it, or delete it if every label was checked."):
            content = read_json(file)
            if content["frame"] == "upright":
                self.upright_folders.add(file.parent)
            for name, entry in content["predictions"].items():
                width, height = entry["size"]
                boxes = Boxes.of(entry["boxes"], [label_name(label) for label in entry["labels"]])
                self._predictions.setdefault((stem_key(name), width, height), []).append(boxes)
            for name, labels in content.get("unsought", {}).items():
                self._unsought[file.parent, stem_key(name)] = set(map(label_name, labels))


def same_boxes(first: Boxes, second: Boxes) -> bool:
    """Equal in any order, but for what a tool's rounding does: it moves edges, and can collapse the thinnest boxes."""
    margin = np.array([-1, -1, 1, 1]) * _RESAVING
    rows, columns = overlapping_pairs(first.corners + margin, second.corners + margin)
    near = (np.abs(first.corners[rows] - second.corners[columns]) <= _RESAVING).all(axis=1)
    alike = near & (first.labels[rows] == second.labels[columns])
    return all(
        (np.delete(boxes.sizes, partnered[alike], axis=0).min(axis=1) <= 2 * _RESAVING).all()
        for boxes, partnered in ((first, rows), (second, columns))
    )
