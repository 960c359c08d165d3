"""greenfly.json, which marks a folder as labelled upright and remembers which of its labels a model made."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from greenfly.core.boxes import Boxes
from greenfly.core.errors import GreenflyError
from greenfly.core.geometry import overlapping_pairs
from greenfly.core.sample import Sample
from greenfly.data.formats.layout import SIDECAR
from greenfly.data.formats.match import stem_key
from greenfly.data.formats.parse import MALFORMED, cause_of, label_name, read_json

_RESAVING = 1.05  # pixels; LabelImg cuts off fractions, and moves an edge from 0 to 1


def encode_sidecar(predictions: Mapping[str, Sample]) -> bytes:
    entries = {
        name: {
            "size": [sample.width, sample.height],
            "boxes": sample.boxes.corners.round(3).tolist(),
            "labels": sample.boxes.labels.tolist(),
        }
        for name, sample in predictions.items()
    }
    return json.dumps({"frame": "upright", "predictions": entries}).encode()


class Sidecars:
    def __init__(self, settings: Iterable[Path]) -> None:
        self.upright_folders: set[Path] = set()
        # By name and size, not by folder: a tool's export may be unpacked anywhere near.
        self._predictions: dict[tuple[str, int, int], list[Boxes]] = {}
        for file in settings:
            if file.name == SIDECAR:
                self._read(file)

    def is_unchanged_prediction(self, sample: Sample) -> bool:
        predictions = self._predictions.get((stem_key(sample.photo.name), sample.width, sample.height), ())
        return any(same_boxes(sample.boxes, predicted) for predicted in predictions)

    def _read(self, file: Path) -> None:
        try:
            content = read_json(file)
            if content["frame"] == "upright":
                self.upright_folders.add(file.parent)
            for name, entry in content["predictions"].items():
                width, height = entry["size"]
                boxes = Boxes.of(entry["boxes"], [label_name(label) for label in entry["labels"]])
                self._predictions.setdefault((stem_key(name), width, height), []).append(boxes)
        except MALFORMED as error:
            raise GreenflyError(
                f"{file}: it is damaged ({cause_of(error)}). Restore it, or delete it if every label was checked."
            ) from error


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
