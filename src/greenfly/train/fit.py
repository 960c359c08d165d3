"""Training a detector for a job: the loop, with its pauses and checkpoints."""

import copy
import time
from collections.abc import Callable
from typing import NamedTuple

from greenfly.data.crops import CropSampler
from greenfly.errors import GreenflyError
from greenfly.train.checkpoint import Checkpoint, Standing
from greenfly.train.clock import Clock
from greenfly.train.job import Job
from greenfly.train.learner import DivergedError, Learner
from greenfly.train.loop import learn
from greenfly.train.review import FalseAlarmHunt, Watch, finder_of

_CHECKPOINT_SECONDS = 10
_SHORTEST_STRETCH_SECONDS = 45
_WORK_PER_CHORE = 20  # A large network is saved and scored less often, so that it learns this many times as long.
# The last weights are nearly always the best, so an earlier score must win by more than a few photos' noise.
_CLEARLY_BETTER = 0.05


class Status(NamedTuple):
    progress: float
    steps: int
    loss: float
    ap50: float | None
    """On a few validation photos, at the last pause."""


def fit(job: Job, learner: Learner, sampler: CropSampler, began: float, show: Callable[[Status], None]) -> None:
    """Leave the best weights in `learner.average`, going on from the job's checkpoint if there is one."""
    checkpoint = Checkpoint(job)
    standing = checkpoint.restore(learner)
    recipe, saving, scoring = job.recipe, _Chore(_CHECKPOINT_SECONDS), _Chore(_SHORTEST_STRETCH_SECONDS)
    hunt = FalseAlarmHunt(sampler, learner.detector.head.plan, job.seed)
    watch = Watch(list(job.validation.values()) if recipe.pauses else [], job.scale)
    clock = Clock(job, learner, standing.progress, began)
    next_pause, score = standing.progress if recipe.pauses else 1, None
    try:
        for loss in learn(learner, sampler, job.labels, clock):
            if next_pause <= clock.progress < 0.95 and scoring.is_due:
                hunting_seconds = recipe.hunting * scoring.seconds_since
                with scoring:
                    find = finder_of(learner.average, job.labels)
                    score = watch.score(find)
                if score > standing.best_score:
                    standing = Standing(best_score=score, best=copy.deepcopy(learner.average.state_dict()))
                hunt.go_on(find, hunting_seconds)
                next_pause = clock.progress + 1 / recipe.pauses
            if learner.steps == 1 or saving.is_due:
                standing.progress = clock.progress
                with saving:
                    checkpoint.save(learner, standing)
            show(Status(clock.progress, learner.steps, loss, score))
    except DivergedError:
        kept = f"The last good checkpoint is kept in {checkpoint.path}. " if checkpoint.path.exists() else ""
        raise GreenflyError(
            f"{job.out}: the loss is no longer a finite number at step {learner.steps + 1:,}, so training has stopped. "
            f"{kept}Check the labels with `greenfly data check`, or try another recipe or seed."
        ) from None
    standing.progress = 1.0
    checkpoint.save(learner, standing)
    if standing.best and standing.best_score > watch.score(finder_of(learner.average, job.labels)) + _CLEARLY_BETTER:
        learner.average.load_state_dict(standing.best)


class _Chore:
    """Something to do now and then. Do it within `with`, so that its cost is known."""

    def __init__(self, shortest_wait: float) -> None:
        self._wait = self._shortest_wait = shortest_wait
        self._last = time.monotonic()

    @property
    def seconds_since(self) -> float:
        return time.monotonic() - self._last

    @property
    def is_due(self) -> bool:
        return self.seconds_since >= self._wait

    def __enter__(self) -> None:
        self._last = time.monotonic()

    def __exit__(self, *_: object) -> None:
        self._wait, self._last = max(self._shortest_wait, _WORK_PER_CHORE * self.seconds_since), time.monotonic()
