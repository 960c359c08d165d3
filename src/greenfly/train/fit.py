"""Training a detector for a job: the loop, with its pauses and checkpoints."""

import copy
import time
from collections.abc import Callable
from typing import NamedTuple

from greenfly.data.crops import CropSampler
from greenfly.train.checkpoint import Checkpoint, Standing
from greenfly.train.clock import Clock
from greenfly.train.job import Job
from greenfly.train.learner import Learner
from greenfly.train.loop import learn
from greenfly.train.review import FalseAlarmHunt, Watch, finder_of

_CHECKPOINT_SECONDS = 10
_SHORTEST_STRETCH_SECONDS = 45
_PAUSES = 25  # At most, evenly spread.
_HUNTING_SHARE = 0.1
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
    hunt = FalseAlarmHunt(sampler, learner.detector.head.plan, job.seed)
    watch = Watch(list(job.validation.values()), job.scale)
    clock = Clock(job, learner, standing.progress, began)
    saved_at = paused_at = time.monotonic()
    next_pause, score = standing.progress, None
    for loss in learn(learner, sampler, job.labels, clock):
        since_pause = time.monotonic() - paused_at
        if next_pause <= clock.progress < 0.95 and since_pause >= _SHORTEST_STRETCH_SECONDS:
            find = finder_of(learner.average, job.labels)
            score = watch.score(find)
            if score > standing.best_score:
                standing = Standing(best_score=score, best=copy.deepcopy(learner.average.state_dict()))
            hunt.go_on(find, _HUNTING_SHARE * since_pause)
            paused_at, next_pause = time.monotonic(), clock.progress + 1 / _PAUSES
        if learner.steps == 1 or time.monotonic() - saved_at >= _CHECKPOINT_SECONDS:
            standing.progress, saved_at = clock.progress, time.monotonic()
            checkpoint.save(learner, standing)
        show(Status(clock.progress, learner.steps, loss, score))
    standing.progress = 1.0
    checkpoint.save(learner, standing)
    if standing.best and standing.best_score > watch.score(finder_of(learner.average, job.labels)) + _CLEARLY_BETTER:
        learner.average.load_state_dict(standing.best)
