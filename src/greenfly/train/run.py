"""A whole training run, from a job to its model file."""

from collections.abc import Callable

from greenfly.core.model_file import write_model
from greenfly.data.crops import CropSampler
from greenfly.train.finish import Trained, finish
from greenfly.train.fit import Status, fit
from greenfly.train.job import Job
from greenfly.train.learner import Learner
from greenfly.train.outputs import checkpoint_path
from greenfly.train.weights import starting_detector

_QUANTISING_CROPS = 96


def train(job: Job, began: float, show: Callable[[Status], None], report: Callable[[Trained], None]) -> None:
    """Write `job.out`. The job's minutes count from `began`, a reading of `time.monotonic`.

    The checkpoint stays until `report` is done, so a run that is stopped even then can be finished.
    """
    learner = Learner(starting_detector(job), job.recipe)
    sampler = CropSampler(job.sources, learner.detector.head.plan, job.recipe.memory, job.seed)
    fit(job, learner, sampler, began, show)
    examples = [crop.pixels for crop in sampler.batch(_QUANTISING_CROPS, job.recipe.late_crop)]
    del sampler  # its photos, before the validation photos are read
    trained = finish(job, learner.average, examples, learner.steps)
    write_model(trained.model, job.out)
    report(trained)
    checkpoint_path(job.out).unlink()
