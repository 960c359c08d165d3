"""Running a model over labelled photos, to judge all that `greenfly count` would say of them."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from greenfly.core.boxes import Boxes
from greenfly.core.kinds import APHID, aphid_labels, is_aphid
from greenfly.core.ranges import COVERAGE
from greenfly.core.result import Result
from greenfly.core.sample import Dataset, Sample
from greenfly.core.stream import stream
from greenfly.data.metadata import column_values
from greenfly.detect.counter import Counter
from greenfly.errors import GreenflyError
from greenfly.evaluate.evaluation import SCORE_FLOOR, Evaluation, evaluate, scored_labels, sought_labels
from greenfly.images.read import read_photo

_TIMED_PHOTOS = 10


@dataclass(frozen=True)
class Coverage:
    """How often a label's range held the true count."""

    held: int
    photos: int


@dataclass(frozen=True, eq=False)
class Trial:
    """Unreadable photos and those of bad quality are missing data: they are listed, and are in no figure."""

    model: str
    evaluation: Evaluation
    ms_per_photo: float
    range_coverage: dict[str, Coverage | None] | None
    unscored_labels: tuple[str, ...]
    bad_quality: Mapping[str, str]
    unreadable: list[GreenflyError]
    learned_left_out: int
    learned_scored: int
    unsought_left_out: int
    """Photos in which nobody looked for any scored label."""

    def to_record(self) -> dict[str, Any]:
        coverage = self.range_coverage
        return {
            "model": self.model,
            "ms_per_photo": round(self.ms_per_photo, 1),
            "range_coverage": coverage and {label: each and asdict(each) for label, each in coverage.items()},
            "unscored_labels": list(self.unscored_labels),
            "bad_quality": self.bad_quality,
            "unreadable": list(map(str, self.unreadable)),
            "learned_left_out": self.learned_left_out,
            "learned_scored": self.learned_scored,
            "unsought_left_out": self.unsought_left_out,
            **self.evaluation.to_record(),
        }

    def remarks(self) -> Iterator[str]:
        """What the tables do not say."""
        yield f"Model {self.model} took {self.ms_per_photo:,.0f} ms a photo."
        if self.learned_left_out:
            yield f"Left out, as the model learned from them: {self.learned_left_out:,} of the photos."
        if self.learned_scored:
            yield f"These figures flatter the model: it learned from {self.learned_scored:,} of the photos."
        if self.unsought_left_out:
            yield f"Left out, as no scored label was sought in them: {self.unsought_left_out:,} of the photos."
        if self.range_coverage is None:
            yield "This model gives no range with its counts."
        for label, each in (self.range_coverage or {}).items():
            if each is None:
                yield f"This model gives no range for {label}."
                continue
            yield (
                f"The {COVERAGE:.0%} range for {label} held the true count in {each.held:,} of {each.photos:,} photos "
                f"({each.held / each.photos:.0%})."
            )
        if self.unscored_labels:
            yield f"Not scored, as the model does not know them: {', '.join(self.unscored_labels)}."
        yield from (f"Left out for its quality: {photo} ({quality})." for photo, quality in self.bad_quality.items())
        yield from (f"Left out: {error}" for error in self.unreadable)


def run_trial(
    counter: Counter,
    dataset: Dataset,
    *,
    any_label: bool = False,
    include_learned: bool = False,
    by: Sequence[str] = (),
    advance: Callable[[], None] = lambda: None,
) -> Trial:
    """Count and judge the photos, calling `advance` once for each. Those that the model learned from are left out."""
    learned = {sample for sample in dataset.samples if _is_learned(sample, counter.model.learned_from)}
    fair = [sample for sample in dataset.samples if include_learned or sample not in learned]
    if learned and not fair:
        raise GreenflyError(
            f"{dataset.root}: the model learned from every one of these photos, so they would flatter it. "
            "Name other photos, or give --include-learned."
        )
    # Wrong labels and columns are refused before the long part.
    labels = scored_labels(fair, dataset.labels, counter.labels, any_label)
    chosen = [sample for sample in fair if sought_labels(sample, labels)]
    for _ in range(len(dataset.samples) - len(chosen)):
        advance()
    for column in by:
        column_values(chosen, column)
    thresholds = counter.thresholds
    floor = min(SCORE_FLOOR, *thresholds.values())

    def attempt(sample: Sample) -> Result | GreenflyError:
        try:
            return counter.count(sample.photo, floor)
        except GreenflyError as error:
            return error

    samples, results, unreadable, bad_quality = [], [], [], {}
    for sample, result in zip(chosen, stream(attempt, chosen), strict=True):
        advance()
        if isinstance(result, GreenflyError):
            unreadable.append(result)
        elif result.quality != "ok":
            bad_quality[str(sample.photo)] = result.quality
        else:
            samples.append(sample)
            results.append(result)
    if not samples:
        causes = [*map(str, unreadable), *(f"{photo}: {quality}." for photo, quality in bad_quality.items())]
        raise GreenflyError(f"{dataset.root}: no photo is fit to be counted. {causes[0]}")
    found = [result.detections for result in results]
    evaluation = evaluate(samples, dataset.labels, found, thresholds, any_label=any_label, by=by)
    unknown = [label for label in dataset.labels if label not in counter.labels]
    return Trial(
        model=counter.model_id,
        evaluation=evaluation,
        ms_per_photo=_ms_per_photo(counter, samples),
        range_coverage=_coverage(evaluation, results, set(aphid_labels(counter.labels))),
        unscored_labels=()
        if any_label
        else tuple(label for label in unknown if not is_aphid(label) or APHID not in labels),
        bad_quality=bad_quality,
        unreadable=unreadable,
        learned_left_out=len(dataset.samples) - len(fair),
        learned_scored=len(learned.intersection(samples)),
        unsought_left_out=len(fair) - len(chosen),
    )


def finds_on(counter: Counter, samples: Sequence[Sample]) -> list[Boxes]:
    return list(stream(lambda sample: counter.find(read_photo(sample.photo).pixels, SCORE_FLOOR), samples))


def _is_learned(sample: Sample, digests: frozenset[str]) -> bool:
    try:
        return bool(digests) and sample.digest in digests
    except GreenflyError:  # counting it reports why
        return False


def _ms_per_photo(counter: Counter, samples: Sequence[Sample]) -> float:
    """A few photos are counted again, since listing weak finds takes time that plain counting does not."""
    photos = [sample.photo for sample in samples[:: math.ceil(len(samples) / _TIMED_PHOTOS)]]
    start = time.perf_counter()
    counted = sum(1 for _ in counter.count_all(photos))
    return 1000 * (time.perf_counter() - start) / counted


def _coverage(evaluation: Evaluation, results: Sequence[Result], kinds: set[str]) -> dict[str, Coverage | None] | None:
    held: dict[str, list[bool]] = {label: [] for label in evaluation.labels}
    for sample, photo, result in zip(evaluation.samples, evaluation.photos, results, strict=True):
        if result.range is None:
            return None
        counts = photo.truth.counts(evaluation.labels)
        sought, ranges = sought_labels(sample, evaluation.labels), dict(result.range)
        if kinds - {APHID, *sought}:  # They were scored as `aphid`, whose own range leaves them out.
            ranges[APHID] = result.aphids_range if aphid_labels(sought) == (APHID,) else None
        for label in sought:
            if ends := ranges.get(label):
                held[label].append(ends[0] <= counts[label] <= ends[1])
    return {label: Coverage(sum(each), len(each)) if each else None for label, each in held.items()}
