"""Model-labelled photos: a thorough count of unlabelled photos teaches the next model to do as well in one look."""

import json
from pathlib import Path

import numpy as np

from greenfly.core.boxes import Boxes
from greenfly.core.model_file import Model
from greenfly.core.sample import Sample
from greenfly.detect.counter import Counter
from greenfly.io.files import write_atomically

# Views disagree on where one aphid of a crowd ends, which lowers its score. A weak find by itself is mostly a speck.
IN_A_CROWD, ALONE = 0.6, 0.75
CROWD_REACH, CROWD_SIZE = 2.5, 3  # In body lengths; and the find itself included.


def model_labelled(folder: Path, teacher: Model, saved: Path) -> list[Sample]:
    """The folder's photos, with the teacher's aphids. Its finds are kept in `saved`."""
    if not saved.exists():
        records = [result.to_record() for result in Counter(teacher, thorough=True).count_all(folder, IN_A_CROWD)]
        write_atomically(saved, json.dumps(records).encode())
    return [_sample(folder, record) for record in json.loads(saved.read_text())]


def _sample(folder: Path, record: dict) -> Sample:
    finds = [find for find in record["detections"] if find["label"] == "aphid" and find["score"] >= IN_A_CROWD]
    found = Boxes.of([find["box"] for find in finds], "aphid", [find["score"] for find in finds])
    near = np.linalg.norm(found.centres[:, None] - found.centres, axis=2) < CROWD_REACH * found.lengths[:, None]
    boxes = Boxes.of(found.corners[(near.sum(axis=1) >= CROWD_SIZE) | (found.scores >= ALONE)], "aphid")
    photo = folder / Path(record["photo"]).name
    return Sample(photo, record["width"], record["height"], boxes, unsought=frozenset({"insect"}))
