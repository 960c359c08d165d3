"""How far a run has come: by its steps, or by its time less what finishing will take."""

import time
from collections.abc import Iterator

from greenfly.train.job import Job
from greenfly.train.learner import Learner

# What exporting and scoring cost, counted in training steps, so that it holds on slow and quick machines alike.
_EXPORT_STEPS = 110
_STEPS_PER_MEGAPIXEL = 0.8
_CPU_STEP_SECONDS = 0.1  # A GPU's steps are quicker, but finishing runs on the processor all the same.


class Clock:
    def __init__(self, job: Job, learner: Learner, progress: float, began: float) -> None:
        """`progress` is where an earlier attempt left off, and `began` when this one did, by `time.monotonic`."""
        self._job, self._learner, self.progress = job, learner, progress
        self._started, self._share = time.monotonic(), 1 - progress
        self._seconds = 60 * job.minutes - (self._started - began)
        pixels = sum(sample.width * sample.height for part in job.validation.values() for sample in part.samples)
        self._finishing_steps = _EXPORT_STEPS + _STEPS_PER_MEGAPIXEL * pixels / 1e6 * max(job.scale**2, 0.5)
        self._step_seconds = _CPU_STEP_SECONDS

    def __iter__(self) -> Iterator[float]:
        """The progress before each step. There is always at least one step."""
        while self.progress < 1:
            before = time.monotonic()
            yield self.progress
            self.advance(time.monotonic() - before)

    def advance(self, seconds: float) -> None:
        if self._job.steps:
            self.progress = self._learner.steps / self._job.steps
            return
        if self._learner.device.type == "cpu":
            # Pauses and the first, slow steps must not pass for the machine's pace.
            self._step_seconds += 0.03 * (min(seconds, 2 * self._step_seconds) - self._step_seconds)
        learning = self._share * (self._seconds - self._finishing_steps * self._step_seconds)
        left = self._started + learning - time.monotonic()
        self.progress = 1.0 if left <= 0 else self.progress + (1 - self.progress) * seconds / (seconds + left)
