"""The cluster paper's protocol: cross-validation of four detectors and ours, on three variants of the labels."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from greenfly.core.kinds import CLUSTER
from greenfly.core.sample import Dataset, Sample
from greenfly.data.cluster_labels import Labels, RegionSource, Variant, region_source
from greenfly.data.duplicates import Comparison
from greenfly.data.patches import Cutting, Folds, make_folds, write_patches
from greenfly.data.split import split_samples
from greenfly.errors import GreenflyError
from greenfly.io.files import new_folder
from greenfly.study.runs import RUNS, Budget, Run, claim_folder
from greenfly.train.config import CLUSTERS, quick_recipe, steps_for
from greenfly.train.data import job_on

DETECTORS = ("vfnet", "gflv2", "paa", "atss")
OURS = "greenfly"
PATCHES, PHOTOS = "patches", "photos"

_FOLDER, _RECORD = "patches", ".clusters.json"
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


class RunKey(NamedTuple):
    """Where a run belongs in the tables."""

    architecture: str
    variant: str
    fold: int


@dataclass(frozen=True, eq=False)
class CutSet:
    """The photos of each fold and their patches, which are cut once for all variants of the labels."""

    folds: list[list[Path]]
    notes: list[str]
    _wholes: dict[Path, tuple[Sample, Labels]]
    _patches: dict[Path, list[tuple[Sample, Labels]]]
    _labelled: dict[tuple[Path, Variant], list[Sample]] = field(default_factory=dict)
    """Every fold but one learns from a photo's patches, so they are made once."""

    def whole(self, photo: Path, variant: Variant) -> Sample:
        sample, labels = self._wholes[photo]
        return sample.relabelled(variant.boxes(labels))

    def patches(self, photos: Sequence[Path], variant: Variant, keep_emptied: bool = False) -> list[Sample]:
        for photo in photos:
            if (photo, variant) not in self._labelled:
                own = [sample.relabelled(variant.boxes(labels)) for sample, labels in self._patches[photo]]
                self._labelled[photo, variant] = own
        patches = (patch for photo in photos for patch in self._labelled[photo, variant])
        return [patch for patch in patches if keep_emptied or len(patch.boxes)]


@dataclass(frozen=True, eq=False)
class ClusterStudy:
    preset: Preset
    cut: CutSet
    runs: dict[RunKey, Run]


def plan_study(
    dataset: Dataset, out: Path, name: str, link: float | None, group: str | None, seed: int
) -> ClusterStudy:
    preset = preset_named(name)
    has_clusters = CLUSTER in dataset.labels or any(sample.mask for sample in dataset.samples)
    source = region_source(dataset, link or (None if has_clusters else preset.link))
    settings = {"paper": "clusters", "preset": (name, preset), "link": link, "group": group, "seed": seed}
    folder = out / _FOLDER
    folds = None if (folder / _RECORD).exists() else make_folds(dataset, source, preset.folds, group, seed)
    claim_folder(out, dataset, settings)  # only now that the photos are known to be of use
    if folds:
        _write_patches(dataset, folds, source, preset.cutting, folder)
    cut = _read_patches(dataset, preset, folder)
    return ClusterStudy(preset, cut, dict(_runs(dataset, preset, cut, out, seed)))


def preset_named(name: str) -> Preset:
    ours = replace(quick_recipe(OURS), validations=0)
    if name == "paper":
        budgets = dict.fromkeys(DETECTORS, Budget(CLUSTERS)) | {OURS: Budget(replace(ours, epochs=CLUSTERS.epochs))}
        return Preset(10, Cutting(400), 10, None, budgets)
    theirs = replace(quick_recipe(DETECTORS[0]), validations=0, crop=192, late_crop=192)
    budgets = {f"{name}-resnet18-64": Budget(theirs, 600) for name in DETECTORS} | {OURS: Budget(ours, 2_400)}
    # Derived clusters seldom lie within the paper's 10 px of each other, which would leave two variants alike.
    return Preset(3, Cutting(192), 30, 1.0, budgets)


def _runs(dataset: Dataset, preset: Preset, cut: CutSet, out: Path, seed: int) -> Iterator[tuple[RunKey, Run]]:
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
                yield RunKey(architecture, title, fold), Run(job, tests)


def _without_calibrating(photos: Sequence[Sample], seed: int) -> list[list[Sample]]:
    """A few whole photos are not learned from, and choose the count threshold."""
    share = min(_CALIBRATING_SHARE, _MOST_CALIBRATING / len(photos))
    return split_samples(photos, [1 - share, share], seed=seed, comparison=Comparison([], {}))


def _write_patches(dataset: Dataset, folds: Folds, source: RegionSource, cutting: Cutting, folder: Path) -> None:
    """The patches, and one record from which every variant of their labels comes."""
    numbers = {sample: number for number, sample in enumerate(dataset.samples)}
    order = [numbers[sample] for fold in folds.photos for sample in fold]
    with new_folder(folder) as staging:
        photos = []
        for number, cut in zip(order, write_patches(folds, source, cutting, Variant(), staging), strict=True):
            patches = {str(path): _listed(own) for path, own in cut.patches.items()}
            photos.append([number, cut.facts.fold, _listed(cut.labels), patches])
        notes = [f"Clusters: {source.description}.", *folds.notes()]
        (staging / _RECORD).write_text(json.dumps({"notes": notes, "photos": photos}))


def _read_patches(dataset: Dataset, preset: Preset, folder: Path) -> CutSet:
    size = preset.cutting.size
    try:
        record = json.loads((folder / _RECORD).read_bytes())
        cut = CutSet([[] for _ in range(preset.folds)], record["notes"], {}, {})
        for number, fold, whole, patches in record["photos"]:
            sample = replace(dataset.samples[number], unsought=frozenset())
            cut.folds[fold - 1].append(sample.photo)
            cut._wholes[sample.photo] = sample, _labels(whole)
            cut._patches[sample.photo] = [
                (Sample(folder / path, size, size, sample.boxes[:0]), _labels(own)) for path, own in patches.items()
            ]
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise GreenflyError(f"{folder}: its record is damaged ({error}). Delete it, and repeat the command.") from error
    return cut


def _listed(labels: Labels) -> list[list[int]]:
    rows: list[list[int]] = np.column_stack(labels).astype(int).tolist()
    return rows


def _labels(rows: list[list[int]]) -> Labels:
    table = np.array(rows, np.float64).reshape(-1, 5)
    return Labels(table[:, :4], table[:, 4])
