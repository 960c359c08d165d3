"""A whole training run, from a job to its model file."""

from collections.abc import Callable

import torch

from greenfly.core.boxes import Boxes
from greenfly.core.model_file import write_model
from greenfly.data.augment import Augmentation
from greenfly.data.crops import CropSampler, PlainSampler
from greenfly.train.finish import Trained, finish
from greenfly.train.fit import Status, fit
from greenfly.train.job import Job
from greenfly.train.learner import Learner
from greenfly.train.outputs import checkpoint_path
from greenfly.train.weights import starting_detector

_QUANTISING_PIXELS, _FEWEST_EXAMPLES = 96 * 160**2, 16
_CROPS_TO_ADAPT_TO = 200


def train(job: Job, began: float, show: Callable[[Status], None], report: Callable[[Trained], None]) -> None:
    """Write `job.out`. The job's minutes count from `began`, a reading of `time.monotonic`.

    The checkpoint stays until `report` is done, so a run that is stopped even then can be finished.
    """
    learner, sampler = prepare(job)
    fit(job, learner, sampler, began, show)
    side = job.recipe.late_crop
    examples = [crop.pixels for crop in sampler.batch(max(_QUANTISING_PIXELS // side**2, _FEWEST_EXAMPLES), side)]
    del sampler  # its photos, before the validation photos are read
    trained = finish(job, learner.average, examples, learner.steps)
    write_model(trained.model, job.out)
    report(trained)
    checkpoint_path(job.out).unlink()


def prepare(job: Job) -> tuple[Learner, CropSampler]:
    recipe, detector = job.recipe, starting_detector(job)
    augmentation = Augmentation(recipe.mosaic, recipe.gridmask)
    kind = PlainSampler if recipe.plain else CropSampler
    sampler = kind(job.sources, detector.head.plan, recipe.memory, job.seed, augmentation)
    if job.start is None:
        boxes = Boxes.join(sampler.batch(1, recipe.crop)[0].boxes for _ in range(_CROPS_TO_ADAPT_TO))
        detector.head.adapt(torch.tensor(boxes.sizes, dtype=torch.float32))
    return Learner(detector, recipe), sampler
