"""A new model beside the bundled one, on the same validation photos."""

from collections.abc import Iterator

from greenfly.core.model import Model, read_model
from greenfly.core.sample import Dataset
from greenfly.detect.counter import Counter
from greenfly.evaluate.evaluation import Evaluation, evaluate
from greenfly.evaluate.trial import finds_on

NEW, BUNDLED = "new model", "bundled model"


def bundled_on(validation: Dataset) -> Evaluation | None:
    """On the labels that the bundled model shares with the photos, if there are any."""
    model = read_model()
    shared = set(model.card.labels) & set(validation.labels)
    if not any(shared - sample.unsought for sample in validation.samples):
        return None
    found = finds_on(Counter(model), validation.samples)
    return evaluate(validation.samples, validation.labels, found, model.thresholds)


def compare(model: Model, new: Evaluation, bundled: Evaluation) -> dict[str, Evaluation]:
    if new.labels != bundled.labels:
        new = evaluate(new.samples, bundled.labels, [photo.found for photo in new.photos], model.thresholds)
    return {NEW: new, BUNDLED: bundled}


def verdict(comparison: dict[str, Evaluation]) -> Iterator[str]:
    new, bundled = comparison[NEW].scores, comparison[BUNDLED].scores
    if (new.counts.mae.value, new.ap50.value) == (bundled.counts.mae.value, bundled.ap50.value):
        yield "The two models do equally well."
        return
    ours, theirs = ((-(each.counts.mae.value or 0), each.ap50.value or 0) for each in (new, bundled))
    counts_better, detects_better = ours > theirs, ours[::-1] > theirs[::-1]  # each breaks a tie in the other
    counter, detector = (NEW if better else BUNDLED for better in (counts_better, detects_better))
    labels = ", ".join(comparison[NEW].labels)
    if counter == detector:
        yield f"The {counter} is better on {labels}, at counting and at finding."
    else:
        yield f"On {labels}, the {counter} counts better, so use that one. The {detector} has the higher AP50."
    known = read_model().learned_from
    if seen := sum(sample.digest in known for sample in comparison[BUNDLED].samples):
        yield f"The bundled model has learned from {seen} of these photos, which flatters it."
    yield "Where the intervals overlap widely, the difference may be chance."
