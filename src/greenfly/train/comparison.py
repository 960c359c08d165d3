"""A new model beside an older one on the same photos, by a paired bootstrap: both meet the same draws of photos."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from greenfly.core.kinds import APHID, aphid_labels
from greenfly.core.model import Model
from greenfly.core.sample import Dataset
from greenfly.detect.counter import Counter
from greenfly.evaluate.bootstrap import Estimate, resamples
from greenfly.evaluate.evaluation import CountErrors, Evaluation, JudgedPhoto, evaluate
from greenfly.evaluate.precision import UNMATCHED, Overlaps, resampled_ap
from greenfly.evaluate.trial import finds_on
from greenfly.report.document import Statistic

INTERVALS = "In brackets: the 95% bootstrap interval over photos, widened for their small number."

_AP_LEEWAY = 0.02
_COUNT_LEEWAY = 0.05  # Of the true count.
_LARGE_AP_GAIN, _FEWEST_FOR_LARGE = 0.1, 3


@dataclass(frozen=True, eq=False)
class Comparison:
    """On the labels that both models have. Gains are the new model's, and above 0 is better."""

    new: Evaluation
    old: Evaluation
    ap50_gain: Estimate
    mae_gain: Estimate

    @classmethod
    def of(cls, new: Evaluation, old: Evaluation) -> "Comparison":
        if new.labels != old.labels:
            found, counted = [photo.found for photo in new.photos], [photo.counted for photo in new.photos]
            shared = dict.fromkeys(old.labels, 1.0)
            new = widened(evaluate(new.samples, old.labels, found, shared, counted=counted))
        photos = len(new.photos)
        pairs = zip(*([each.scores.ap50.value, *_drawn_aps(each.photos)] for each in (new, old)), strict=True)
        gain, *drawn = (None if ours is None or theirs is None else ours - theirs for ours, theirs in pairs)
        spared = np.subtract(_count_errors(old.photos), _count_errors(new.photos))
        mae_gain = Estimate.of(float(spared.mean()), (float(draws @ spared) / photos for draws in resamples(photos)))
        return cls(new, old, Estimate.of(gain, drawn).widened(photos, -1, 1), mae_gain.widened(photos))

    @property
    def is_no_worse(self) -> bool:
        """As measured, at finding each label and at counting."""
        scores = ((self.new.by_label[label].ap50.value, old.ap50.value) for label, old in self.old.by_label.items())
        leeway = _COUNT_LEEWAY * self.old.scores.objects / self.old.scores.photos
        finds = all((new or 0) >= (old or 0) - _AP_LEEWAY for new, old in scores)
        return finds and (self.mae_gain.value or 0) >= -leeway

    @property
    def is_better(self) -> bool:
        """By more than chance at finding or at counting, and no worse at the other."""
        counts_better = _side(self.mae_gain) > 0 and (self.ap50_gain.value or 0) >= 0
        return self.is_no_worse and (_side(self.ap50_gain) > 0 or counts_better)

    @property
    def is_promising(self) -> bool:
        """Far ahead as measured. On five unlike photos, even three times the AP50 has an interval that holds 0."""
        is_far_ahead = (self.ap50_gain.value or 0) >= _LARGE_AP_GAIN
        return self.is_no_worse and is_far_ahead and len(self.new.photos) >= _FEWEST_FOR_LARGE

    def findings(self, other: str) -> Iterator[str]:
        """`other` names the older model."""
        for skill, figure, gain, form in (
            ("finding", "AP50", self.ap50_gain, "+.2f"),
            ("counting", "MAE", self.mae_gain, "+.1f"),
        ):
            judged = {1: "is better than", -1: "is worse than", 0: "cannot be told from"}[_side(gain)]
            yield (
                f"At {skill} {', '.join(self.old.labels)}, the new model {judged} the {other}: "
                f"its gain in {figure} is {Statistic.of(gain, form)}."
            )


def judged_on(validation: Dataset, model: Model) -> Evaluation | None:
    """The whole model as it counts, on the labels that it shares with the photos, if there are any."""
    shared = set(model.card.labels) & set(validation.labels)
    if len(aphid_labels(validation.labels)) > 1:  # Their kinds together are its aphids.
        shared |= {APHID} & set(model.card.labels)
    if not any(shared - sample.unsought for sample in validation.samples):
        return None
    found = finds_on(Counter(model), validation.samples)
    return widened(evaluate(validation.samples, validation.labels, found, model.thresholds))


def widened(evaluation: Evaluation) -> Evaluation:
    """With intervals that allow for how few its photos are."""
    scores, counts, photos = evaluation.scores, evaluation.scores.counts, evaluation.scores.photos
    counts = CountErrors(
        mae=counts.mae.widened(photos, 0),
        count_error=counts.count_error.widened(photos, 0),
        bias=counts.bias.widened(photos, -1),
        r2=counts.r2.widened(photos, most=1),
        exact=counts.exact.widened(photos, 0, 1),
    )
    return replace(evaluation, scores=replace(scores, ap50=scores.ap50.widened(photos, 0, 1), counts=counts))


def _side(gain: Estimate) -> int:
    """1 or -1 where the whole interval lies above or below 0."""
    low, high = gain.interval or (0, 0)
    return (low > 0) - (high < 0)


def _drawn_aps(photos: Sequence[JudgedPhoto]) -> Iterator[float | None]:
    overlaps = Overlaps.of([photo.found for photo in photos], [photo.truth for photo in photos])
    return resampled_ap(overlaps, overlaps.match() != UNMATCHED, len(photos))


def _count_errors(photos: Sequence[JudgedPhoto]) -> list[int]:
    return [abs(len(photo.counted) - len(photo.truth)) for photo in photos]
