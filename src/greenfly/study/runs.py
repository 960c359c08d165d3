"""One run of a study: a model is trained, and what it finds on the test photos is kept."""

import io
import json
import time
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from greenfly.core.boxes import Boxes
from greenfly.core.model_file import read_model
from greenfly.core.sample import Sample
from greenfly.detect.counter import Counter
from greenfly.errors import GreenflyError
from greenfly.evaluate.trial import finds_on
from greenfly.io.files import write_atomically
from greenfly.train.fit import Status
from greenfly.train.job import Job
from greenfly.train.outputs import is_finished
from greenfly.train.recipe import Recipe
from greenfly.train.run import train


class Budget(NamedTuple):
    recipe: Recipe
    steps: int | None = None
    """Else the recipe's epochs."""


@dataclass(frozen=True, eq=False)
class Run:
    job: Job
    tests: Mapping[str, Sequence[Sample]]

    @property
    def name(self) -> str:
        return self.job.out.stem

    @property
    def outcome_path(self) -> Path:
        return self.job.out.with_suffix(".npz")


@dataclass(frozen=True, eq=False)
class Outcome:
    parameters: int
    started_from: str
    steps: int
    thresholds: dict[str, float]
    found: dict[str, list[Boxes]]
    """For each of the run's tests, photo by photo."""


def carry_out(run: Run, show: Callable[[Status], None]) -> None:
    """Whatever part of the run is already on disk is not done again."""
    if not is_finished(run.job):
        train(run.job, time.monotonic(), show, lambda _: None)
    model = read_model(run.job.out)
    counter, card = Counter(model), model.card
    found = {name: finds_on(counter, samples) for name, samples in run.tests.items()}
    _write(Outcome(card.parameters, card.started_from, card.steps, model.thresholds, found), run.outcome_path)


def read_outcome(run: Run) -> Outcome:
    try:
        with np.load(run.outcome_path) as stored:
            facts = json.loads(stored["facts"].item())
            boxes = Boxes(stored["corners"], stored["labels"], stored["scores"])
    except (OSError, zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
        raise GreenflyError(
            f"{run.outcome_path}: it is damaged ({error}). Delete it, and repeat the command."
        ) from error
    found, start = dict[str, list[Boxes]](), 0
    for name, counts in facts.pop("found").items():
        found[name] = []
        for count in counts:
            found[name].append(boxes[start : start + count])
            start += count
    return Outcome(**facts, found=found)


def _write(outcome: Outcome, path: Path) -> None:
    facts = vars(outcome) | {"found": {name: list(map(len, photos)) for name, photos in outcome.found.items()}}
    boxes, packed = Boxes.join(finds for photos in outcome.found.values() for finds in photos), io.BytesIO()
    np.savez_compressed(
        packed, facts=json.dumps(facts), corners=boxes.corners, labels=boxes.labels, scores=boxes.scores
    )
    write_atomically(path, packed.getvalue())
