"""The pepper paper's protocol: one 8:1:1 split, seven YOLO networks and our own detector."""

from dataclasses import replace
from pathlib import Path

from greenfly.core.sample import Dataset
from greenfly.data.expand import originals
from greenfly.data.split import split_samples
from greenfly.errors import GreenflyError
from greenfly.study.conditions import SCENE, darkened_copies
from greenfly.study.folder import RUNS, claim_folder
from greenfly.study.runs import Budget, Run
from greenfly.train.own_photos import check_trainable, job_on
from greenfly.train.presets import PEPPER, quick_recipe, steps_for
from greenfly.train.recipe import Recipe

RATIOS = (8, 1, 1)
OURS, BASELINE, IMPROVED = "greenfly", "yolov5s", "yolov5s-aphid"
ABLATION = (IMPROVED, BASELINE, "yolov5s-cbam", "yolov5s-bifpn", "yolov5s-transformer")
DARKNETS = ("yolov4", "yolov3")
TEST, LOW_LIGHT = "test", "darkened"


def budgets(preset: str) -> dict[str, Budget]:
    """Every model's training part is expanded alike, and none looks for its own false alarms."""
    if preset == "paper":
        return dict.fromkeys((*ABLATION, *DARKNETS), Budget(PEPPER)) | {OURS: Budget(replace(_quick(OURS), epochs=200))}
    steps = dict.fromkeys(ABLATION, 2_500) | dict.fromkeys(DARKNETS, 500) | {OURS: 2_500}
    return {name: Budget(replace(_quick(name), pauses=0), count) for name, count in steps.items()}


def _quick(architecture: str) -> Recipe:
    return replace(quick_recipe(architecture), mosaic=True, gridmask=True, hunting=0.0)


def plan_study(dataset: Dataset, out: Path, preset: str, group: str | None, seed: int) -> list[Run]:
    check_trainable(dataset)
    has_scenes = any(SCENE in sample.metadata for sample in dataset.samples)
    parts = split_samples(
        originals(dataset.samples), RATIOS, seed=seed, stratify=SCENE if has_scenes else None, group=group
    )
    if not all(any(len(sample.boxes) for sample in part) for part in parts):
        raise GreenflyError(
            f"{dataset.root}: its labelled insects do not fill a training, a validation and a test part. "
            "Label at least ten different scenes."
        )
    chosen = budgets(preset)
    claim_folder(out, dataset, {"paper": "pepper", "preset": (preset, chosen), "group": group, "seed": seed})
    learned, validation, test = parts
    tests = {TEST: test, LOW_LIGHT: darkened_copies(test, out / LOW_LIGHT)}
    runs = []
    for architecture, (recipe, steps) in chosen.items():
        job = job_on(dataset, learned, validation, out / RUNS / f"{architecture}.greenfly")
        steps = steps or steps_for(recipe, learned, job.scale)
        runs.append(Run(replace(job, architecture=architecture, recipe=recipe, steps=steps, seed=seed), tests))
    return runs
