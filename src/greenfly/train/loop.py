"""The one training loop."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import torch

from greenfly.data.crops import CropSampler
from greenfly.train.batches import to_tensors
from greenfly.train.learner import Learner, Lesson


def learn(learner: Learner, sampler: CropSampler, labels: Sequence[str], schedule: Iterable[float]) -> Iterator[float]:
    """Take one step for each progress value, from 0 to 1, and yield its loss.

    On a processor the batch is studied in two halves, a thread each. The layers are too small to be shared out well
    one by one, and this way cutting crops runs in parallel too.
    """
    parts = 2 if learner.device.type == "cpu" else 1

    def study(progress: float) -> Lesson:
        count, size = learner.recipe.batch_at(progress)
        return learner.study(*to_tensors(sampler.batch(count // parts, size), labels, learner.device))

    with _cores_shared_by(parts), ThreadPoolExecutor(parts, initializer=_skip_denormals) as executor:
        for progress in schedule:
            lessons = list(executor.map(study, [progress] * parts))
            learner.update(lessons, progress)
            yield sum(lesson.loss for lesson in lessons) / parts


@contextlib.contextmanager
def _cores_shared_by(parts: int) -> Iterator[None]:
    torch_threads, opencv_threads = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(max(torch_threads // parts, 1))
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        torch.set_num_threads(torch_threads)
        cv2.setNumThreads(opencv_threads)


def _skip_denormals() -> None:
    """Bare ground gives gradients so small that the processor would take its slow path for them."""
    torch.set_flush_denormal(True)
