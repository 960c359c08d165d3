"""Model-labelled photos: a thorough count of unlabelled photos teaches the next model to do as well in one look."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from greenfly.core.boxes import Boxes, Pixels
from greenfly.core.files import write_atomically
from greenfly.core.model_file import Model
from greenfly.core.sample import Sample
from greenfly.counting.counter import Counter

# The chance that a find is taught as an aphid rises from 0 to 1 between these, around the count threshold.
DOUBT = 0.2


def model_labelled(folder: Path, teacher: Model, saved: Path) -> list[Sample]:
    """The folder's photos with the teacher's aphids, each scored by its chance. The finds are kept in `saved`."""
    threshold = teacher.thresholds["aphid"]
    if not saved.exists():
        records = [result.to_record() for result in Counter(teacher, thorough=True).count_all(folder, 0.25)]
        write_atomically(saved, json.dumps(records).encode())
    samples = []
    for record in json.loads(saved.read_text()):
        finds = [find for find in record["detections"] if find["label"] == "aphid"]
        boxes = Boxes.of([find["box"] for find in finds], "aphid", [find["score"] for find in finds])
        boxes = replace(boxes, scores=(0.5 + (boxes.scores - threshold) / (2 * DOUBT)).clip(0, 1))
        photo = folder / Path(record["photo"]).name
        samples.append(Sample(photo, record["width"], record["height"], boxes, unsought=frozenset({"insect"})))
    return samples


def by_chance(_: Pixels, boxes: Boxes, rng: np.random.Generator) -> Boxes:
    """A doubtful find is an aphid in some crops and ground in others, so the model learns the doubt too."""
    return boxes[rng.random(len(boxes)) < boxes.scores]
