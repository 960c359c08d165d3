"""What a run hands back: the new model, calibrated and scored as it will count, or its start if that is no worse."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from greenfly.core.model import Calibration, Mode, Model
from greenfly.core.ranges import ALL
from greenfly.detect.counter import Counter
from greenfly.evaluate.bootstrap import Estimate
from greenfly.evaluate.calibrate import Sets, calibrate, counted_fairly
from greenfly.evaluate.evaluation import Evaluation, evaluate
from greenfly.evaluate.trial import finds_on
from greenfly.train.comparison import Comparison, widened
from greenfly.train.config import TrainingJob
from greenfly.train.data import VALIDATION

BY_START, GAIN = f"{VALIDATION}, by the starting model", f"{VALIDATION}, gain over the starting model"
ON_SHARED_LABELS = f"{VALIDATION}, on the starting model's labels"
"""Beside `VALIDATION`, the names of a fine-tuned model's scores on its card."""

_ENOUGH_STEPS, _ENOUGH_PHOTOS = 1_000, 9
_LEARNED_FROM_AP50 = 0.1
# The start's other stages also guard it on photos unlike these, so they go only where they cost more than this.
_WORTH_IN_AP50 = 0.02
_UNCONFIRMED = "It scored far above the starting model, but on too few photos to rule out chance. Check it on others."


class Trained(NamedTuple):
    model: Model
    evaluations: dict[str, Evaluation]
    """Of the new model, on each of the job's validation sets."""
    comparison: Comparison | None = None
    """With the starting model."""
    why_not: str = ""
    """If `model` is the starting model again, why."""


def calibrated(job: TrainingJob, model: Model) -> Trained:
    """Every figure comes from the exported graph, through the same path that counts."""
    sets = _finds(job, model, "default")
    calibration, note = _calibration(job, model, sets, "default")
    evaluations = {
        name: widened(evaluate(part.samples, part.labels, found, calibration.thresholds, counted=counted))
        for name, (part, found), counted in zip(job.validation, sets, counted_fairly(job.marked, sets), strict=True)
    }
    card = replace(model.card, scores={name: _figures(judged) for name, judged in evaluations.items()}, ranges=note)
    return Trained(replace(model, card=card, **vars(calibration)), evaluations)


def best_of(job: TrainingJob, start: Model, before: Evaluation | None, alone: Model, whole: Model | None) -> Trained:
    """`before` is the start's evaluation. The new network is tried `alone`, and `whole`, within the start's stages."""
    tried = [calibrated(job, model) for model in (whole, alone) if model]
    if before:
        tried = [own._replace(comparison=Comparison.of(own.evaluations[VALIDATION], before)) for own in tried]

    def rank(own: Trained) -> tuple[bool, float]:
        ap50 = own.evaluations[VALIDATION].scores.ap50.value or 0
        return _helps(own, start), ap50 + _WORTH_IN_AP50 * (own is tried[0])

    best = max(tried, key=rank)
    if not _helps(best, start):
        why_not = _why_not(job, start, best)
        scores = start.card.scores | ({BY_START: _figures(before)} if before else {})
        card = replace(start.card, run=job.fingerprint, scores=scores)
        card = replace(card, known_failures=(*card.known_failures, why_not))
        return best._replace(model=replace(start, card=card), why_not=why_not)
    model = best.model
    if whole and best is tried[0]:
        model = replace(model, modes={"fast": _calibration(job, model, _finds(job, model, "fast"), "fast")[0]})
    if compared := best.comparison:
        gains = _with_intervals({"ap50": compared.ap50_gain, "mae": compared.mae_gain})
        scores = {BY_START: _figures(compared.old), GAIN: gains}
        if compared.new is not best.evaluations[VALIDATION]:
            scores[ON_SHARED_LABELS] = _figures(compared.new)
        failures = model.card.known_failures + (_UNCONFIRMED,) * (compared.is_promising and not compared.is_better)
        model = replace(model, card=replace(model.card, scores=model.card.scores | scores, known_failures=failures))
    return best._replace(model=model)


def estimate_in(figures: Mapping[str, float], name: str) -> Estimate:
    """One of a card's figures, with its interval."""
    has_interval = f"{name}_low" in figures
    return Estimate(figures.get(name), (figures[f"{name}_low"], figures[f"{name}_high"]) if has_interval else None)


def _helps(new: Trained, start: Model) -> bool:
    """It is better or far ahead, or has learned a label that the start lacks at no cost to the others."""
    added = (own for label, own in new.evaluations[VALIDATION].by_label.items() if label not in start.card.labels)
    if any((scores.ap50.value or 0) >= _LEARNED_FROM_AP50 for scores in added):
        return new.comparison is None or new.comparison.is_no_worse
    return new.comparison is not None and (new.comparison.is_better or new.comparison.is_promising)


def _why_not(job: TrainingJob, start: Model, new: Trained) -> str:
    steps, photos = new.model.card.steps, job.validation[VALIDATION].samples
    words = ["Training did not clearly help, so the starting model is kept as it was."]
    if steps < _ENOUGH_STEPS:
        words.append(f"The run was too short, at {steps:,} of about {_ENOUGH_STEPS:,} steps: give it more minutes.")
    if len(photos) < _ENOUGH_PHOTOS:
        words.append(f"The photos were too few to show a small gain, with {len(photos)} held out: label more.")
    if any(sample.digest in start.learned_from for sample in photos):
        words.append("The starting model had learned from held-out photos, which flatters it: label new ones.")
    if len(words) == 1:
        words.append("These photos had little to teach it: label some on which it goes wrong.")
    if lacking := [label for label in job.marked if label not in start.card.labels]:
        words.append(f"It does not know {', '.join(lacking)}, which `greenfly teach` can add from a few examples.")
    return " ".join(words)


def _finds(job: TrainingJob, model: Model, mode: Mode) -> Sets:
    counter = Counter(model, mode=mode)
    return [(part, finds_on(counter, part.samples)) for part in job.validation.values()]


def _calibration(job: TrainingJob, model: Model, sets: Sets, mode: Mode) -> tuple[Calibration, str]:
    """A label that the photos do not mark keeps the start's threshold, and has no range."""
    old = job.start.calibration(mode if model.verifier else "fast") if job.start and job.fine_tunes else None
    inherited = (old.range_widths if old else None) or {}
    thresholds, widths, note = calibrate(job.marked, sets, inherited)
    if any(sample.digest in model.learned_from for part, _ in sets for sample in part.samples):
        widths, note = None, "None: the starting model had learned from the validation photos. Label some new ones."
    thresholds = {label: (old.thresholds | thresholds if old else thresholds)[label] for label in job.labels}
    if widths and job.unmarked:
        # The total holds the unmarked labels too, so its range is no narrower than the start's.
        total = None if (own := widths[ALL]) is None else max(own, inherited.get(ALL) or 0)
        widths = {label: widths.get(label) for label in job.labels} | {ALL: total}
        note += f" None for {', '.join(job.unmarked)}, which the photos did not mark."
    return Calibration(thresholds, widths), note


def _figures(evaluation: Evaluation) -> dict[str, float]:
    scores = evaluation.scores
    counts = {name: estimate for name, estimate in vars(scores.counts).items() if name != "r2"}
    totals: dict[str, float] = {"photos": scores.photos, "true": scores.objects, "counted": scores.counted}
    return totals | _with_intervals({"ap50": scores.ap50} | counts)


def _with_intervals(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    figures: dict[str, float | None] = {}
    for name, estimate in estimates.items():
        values = (estimate.value, *(estimate.interval or ()))
        figures |= dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=False))
    return {name: round(value, 3) for name, value in figures.items() if value is not None}
