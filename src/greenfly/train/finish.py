"""From a trained detector to a model: export, score, calibrate, and write the card."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from greenfly.core.boxes import Pixels
from greenfly.core.card import ModelCard
from greenfly.core.model_file import Model
from greenfly.detect.counter import Counter
from greenfly.evaluate.calibrate import calibrate
from greenfly.evaluate.evaluation import Evaluation, evaluate
from greenfly.evaluate.trial import finds_on
from greenfly.nn.architectures import architecture_named
from greenfly.nn.detector import Detector
from greenfly.train.export import counting_graph
from greenfly.train.job import Job
from greenfly.train.weights import float_weights


class Trained(NamedTuple):
    model: Model
    evaluations: dict[str, Evaluation]
    """On each of the job's validation sets."""


def finish(job: Job, detector: Detector, examples: Sequence[Pixels], steps: int) -> Trained:
    """Every figure comes from the exported graph, through the same path that counts."""
    start, origin = job.start, architecture_named(job.architecture).starts_from
    card = ModelCard(
        architecture=job.architecture,
        parameters=detector.size,
        labels=job.labels,
        started_from=f"model {start.id}, itself from {start.card.started_from}" if start else origin,
        steps=steps,
        run=job.fingerprint,
        # What the starting model learned from lives on in this one, and so do its terms.
        data=tuple({credit.name: credit for credit in (*(start.card.data if start else ()), *job.credits)}.values()),
        known_failures=job.known_failures,
    )
    graph = counting_graph(detector, examples)
    unset = dict.fromkeys(job.labels, 1.0)
    model = Model(card, detector.head.plan, unset, None, graph, float_weights(detector), job.learned_from)
    counter = Counter(model)
    found = {name: finds_on(counter, part.samples) for name, part in job.validation.items()}
    thresholds, widths, note = calibrate(job.labels, [(job.validation[name], found[name]) for name in found])
    if any(sample.digest in model.learned_from for part in job.validation.values() for sample in part.samples):
        widths, note = None, "None: the starting model had learned from the validation photos. Label some new ones."
    evaluations = {
        name: evaluate(part.samples, part.labels, found[name], thresholds) for name, part in job.validation.items()
    }
    card = replace(card, scores={name: judged.headline() for name, judged in evaluations.items()}, ranges=note)
    return Trained(replace(model, card=card, thresholds=thresholds, range_widths=widths), evaluations)
