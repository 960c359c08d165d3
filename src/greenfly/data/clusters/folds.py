"""Which photos are used, and in which fold. This comes before patching, so that no photo is in two folds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from greenfly.core.sample import Dataset, Sample
from greenfly.data.clusters.regions import RegionSource
from greenfly.data.duplicates import Comparison, compare_photos, fullest_of_each_scene
from greenfly.data.expand import originals
from greenfly.data.split import split_samples
from greenfly.errors import GreenflyError

VIEW = "view"


@dataclass(frozen=True, eq=False)
class Folds:
    photos: list[list[Sample]]
    duplicates: list[Sample]
    """Those that were removed."""

    def notes(self) -> list[str]:
        views = Counter(sample.metadata.get(VIEW, "") for fold in self.photos for sample in fold)
        notes = [f"Near-duplicate photos removed: {len(self.duplicates):,}."]
        if set(views) == {""}:
            return [*notes, f"The photos have no metadata column `{VIEW}`, so the folds are not stratified."]
        return notes + [
            f"The view {view or '(none)'} has fewer photos ({count}) than there are folds, so some folds lack it."
            for view, count in sorted(views.items())
            if count < len(self.photos)
        ]


def remove_near_duplicates(samples: Sequence[Sample]) -> list[Sample]:
    comparison = compare_photos(samples)
    comparison.refuse_unreadable()
    return fullest_of_each_scene(samples, comparison)


def make_folds(dataset: Dataset, source: RegionSource, count: int, group: str | None, seed: int) -> Folds:
    """Each view is spread evenly over the folds."""
    samples = originals(dataset.samples)
    if not any(map(source.regions, samples)):
        raise GreenflyError(
            f"{dataset.root}: it has no clusters ({source.description}). A cluster is six or more aphids close "
            "together. Label denser photos, or give a larger --link."
        )
    kept = remove_near_duplicates(samples)
    stratify = VIEW if any(VIEW in sample.metadata for sample in kept) else None
    folds = split_samples(kept, [1] * count, seed=seed, stratify=stratify, group=group, comparison=Comparison([], {}))
    if (filled := sum(map(bool, folds))) < count:
        raise GreenflyError(
            f"{dataset.root}: its different photos fill only {filled} of {count} folds. Give fewer --folds."
        )
    used = set(kept)
    return Folds(folds, [sample for sample in samples if sample not in used])
