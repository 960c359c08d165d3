"""greenfly.json, which marks a folder as labelled upright and remembers what its label files cannot say."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from greenfly.core.boxes import Boxes
from greenfly.core.geometry import overlapping_pairs
from greenfly.core.sample import Sample
from greenfly.data.formats.layout import SIDECAR
from greenfly.data.formats.match import stem_key
from greenfly.data.formats.raw import label_name
from greenfly.errors import GreenflyError
from greenfly.io.documents import MALFORMED, cause_of, read_json

_RESAVING = 1.05  # pixels; LabelImg cuts off fractions, and moves an edge from 0 to 1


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
        try:
            content = read_json(file)
            if content["frame"] == "upright":
                self.upright_folders.add(file.parent)
            for name, entry in content["predictions"].items():
                width, height = entry["size"]
                boxes = Boxes.of(entry["boxes"], [label_name(label) for label in entry["labels"]])
                self._predictions.setdefault((stem_key(name), width, height), []).append(boxes)
            for name, labels in content.get("unsought", {}).items():
                self._unsought[file.parent, stem_key(name)] = set(map(label_name, labels))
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
