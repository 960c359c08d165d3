"""Between a detector and the weights in a model file."""

from dataclasses import replace

import safetensors.torch
import torch
from safetensors import SafetensorError

from greenfly.core.model_file import Model, damaged_model
from greenfly.nn.architectures import build_detector
from greenfly.nn.detector import Detector
from greenfly.train.job import Job


def float_weights(detector: Detector) -> bytes:
    return safetensors.torch.save({name: value.cpu().contiguous() for name, value in detector.state_dict().items()})


def detector_of(model: Model) -> Detector:
    detector = build_detector(model.card.architecture, len(model.card.labels), pretrained=False)
    try:
        detector.load_state_dict(safetensors.torch.load(model.weights))
    except (SafetensorError, RuntimeError) as error:
        raise damaged_model(model.path, f"its weights do not fit {model.card.architecture}") from error
    return detector


def starting_detector(job: Job) -> Detector:
    """The job's starting model under the job's labels, which keep what it knew of any of the same name."""
    torch.manual_seed(job.seed)
    if job.start is None:
        detector = build_detector(job.architecture, len(job.labels), pretrained=True)
    else:
        known = job.start.card.labels
        detector = detector_of(job.start)
        detector.head.relabel([known.index(label) if label in known else None for label in job.labels])
    plan = detector.head.plan_for(job.recipe.late_crop)
    if job.any_camera:
        plan = replace(plan, skips_empty_levels=True, second_look=True, company=1.5, hints_from=0.12, brightens_to=140)
    detector.head.plan = replace(plan, scale=job.scale)
    return detector
