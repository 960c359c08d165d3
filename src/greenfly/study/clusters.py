"""The cluster paper's protocol: cross-validation of four detectors and ours, on three variants of the labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from greenfly.core.clusters import CLUSTER
from greenfly.core.sample import Dataset, Sample
from greenfly.data.clusters.labels import Variant
from greenfly.data.clusters.patches import Cutting
from greenfly.data.clusters.regions import region_source
from greenfly.data.duplicates import Comparison
from greenfly.data.split import split_samples
from greenfly.errors import GreenflyError
from greenfly.study.cluster_patches import CutSet, cut_set
from greenfly.study.folder import RUNS, claim_folder
from greenfly.study.runs import Budget, Run
from greenfly.train.own_photos import job_on
from greenfly.train.presets import CLUSTERS, quick_recipe, steps_for

DETECTORS = ("vfnet", "gflv2", "paa", "atss")
OURS = "greenfly"
PATCHES, PHOTOS = "patches", "photos"

_LEAST_SHARE = 0.01
_CALIBRATING_SHARE, _MOST_CALIBRATING = 0.1, 60


class Preset(NamedTuple):
    folds: int
    cutting: Cutting
    merge: int
    link: float | None
    """For clusters that are derived from single aphids."""
    budgets: dict[str, Budget]

    @property
    def variants(self) -> dict[str, Variant]:
        least_area = _LEAST_SHARE * self.cutting.size**2
        return {"original": Variant(), "merged": Variant(self.merge), "cleaned": Variant(self.merge, least_area)}


def preset_named(name: str) -> Preset:
    ours = replace(quick_recipe(OURS), pauses=0)
    if name == "paper":
        budgets = dict.fromkeys(DETECTORS, Budget(CLUSTERS)) | {OURS: Budget(replace(ours, epochs=CLUSTERS.epochs))}
        return Preset(10, Cutting(400), 10, None, budgets)
    theirs = replace(quick_recipe(DETECTORS[0]), pauses=0, crop=192, late_crop=192)
    budgets = {f"{name}-resnet18-64": Budget(theirs, 600) for name in DETECTORS} | {OURS: Budget(ours, 2_400)}
    # Derived clusters seldom lie within the paper's 10 px of each other, which would leave two variants alike.
    return Preset(3, Cutting(192), 30, 1.0, budgets)


class Place(NamedTuple):
    """Where a run belongs in the tables."""

    architecture: str
    variant: str
    fold: int


@dataclass(frozen=True, eq=False)
class ClusterStudy:
    preset: Preset
    cut: CutSet
    runs: dict[Place, Run]


def plan_study(
    dataset: Dataset, out: Path, name: str, link: float | None, group: str | None, seed: int
) -> ClusterStudy:
    preset = preset_named(name)
    has_clusters = CLUSTER in dataset.labels or any(sample.mask for sample in dataset.samples)
    source = region_source(dataset, link or (None if has_clusters else preset.link))
    settings = {"paper": "clusters", "preset": (name, preset), "link": link, "group": group, "seed": seed}
    cut = cut_set(
        dataset, source, preset.folds, preset.cutting, group, seed, out, lambda: claim_folder(out, dataset, settings)
    )
    return ClusterStudy(preset, cut, dict(_runs(dataset, preset, cut, out, seed)))


def _runs(dataset: Dataset, preset: Preset, cut: CutSet, out: Path, seed: int) -> Iterator[tuple[Place, Run]]:
    for fold, tested in enumerate(cut.folds):
        others = [photo for other in cut.folds if other is not tested for photo in other]
        learned, calibrating = _without_calibrating([cut.whole(photo, Variant()) for photo in others], seed)
        tests = {PATCHES: cut.patches(tested, Variant()), PHOTOS: [cut.whole(photo, Variant()) for photo in tested]}
        for title, variant in preset.variants.items():
            patches = cut.patches([photo.photo for photo in learned], variant)
            if not (patches and cut.patches(tested, variant)):
                raise GreenflyError(
                    f"{dataset.root}: its clusters are too few, or too small, for each of {preset.folds} folds to have "
                    "some. Label more photos with clusters, and choose a new --out."
                )
            validation = [cut.whole(photo.photo, variant) for photo in calibrating]
            for architecture, (recipe, steps) in preset.budgets.items():
                job = job_on(dataset, patches, validation, out / RUNS / f"{architecture}-{title}-{fold + 1}.greenfly")
                scale = job.scale if architecture == OURS else 1.0  # The paper's detectors see patches as they are.
                steps = steps or steps_for(recipe, patches, scale)
                job = replace(job, architecture=architecture, recipe=recipe, steps=steps, scale=scale, seed=seed)
                yield Place(architecture, title, fold), Run(job, tests)


def _without_calibrating(photos: Sequence[Sample], seed: int) -> list[list[Sample]]:
    """A few whole photos are not learned from, and choose the count threshold."""
    share = min(_CALIBRATING_SHARE, _MOST_CALIBRATING / len(photos))
    return split_samples(photos, [1 - share, share], seed=seed, comparison=Comparison([], {}))
