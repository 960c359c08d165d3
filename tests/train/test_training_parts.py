import copy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
import torch

import greenfly
from greenfly.core.boxes import Boxes
from greenfly.core.model import read_model
from greenfly.core.sample import Dataset
from greenfly.data.crops import CropSampler
from greenfly.data.read import read_dataset
from greenfly.detect.multiscale import detect
from greenfly.detect.tiles import Network
from greenfly.errors import GreenflyError
from greenfly.evaluate.precision import average_precision
from greenfly.images.pyramid import Pyramid
from greenfly.images.read import read_photo
from greenfly.images.sample import SAMPLE_PATH
from greenfly.nn.architectures import build_detector
from greenfly.train import run
from greenfly.train.checkpoint import Checkpoint, RunState
from greenfly.train.config import Recipe
from greenfly.train.data import job_for, scale_for
from greenfly.train.export import starting_detector
from greenfly.train.mining import false_positives
from greenfly.train.trainer import Trainer, train_steps


@pytest.fixture
def job(leaves, tmp_path):
    job = job_for(Dataset(Path("leaves"), ("aphid",), tuple(leaves[:6])), tmp_path / "model", 1, start=read_model())
    return replace(job, recipe=Recipe(batch=4, late_batch=2))


def trainer_and_sampler(job):
    trainer = Trainer(starting_detector(job), job.recipe)
    return trainer, CropSampler(job.sources, trainer.detector.head.plan, 1e9, seed=0)


def test_the_graph_finds_what_its_float_weights_find_in_any_runtime(job):
    model, photo = read_model(), read_photo(SAMPLE_PATH).pixels
    detector = starting_detector(replace(job, labels=model.card.labels)).eval().requires_grad_(False)
    session = onnxruntime.InferenceSession(model.graph)
    networks = [
        lambda tile: [output.numpy() for output in detector(torch.tensor(tile[None]))],
        lambda tile: session.run(None, {"pixels": tile[None]}),
    ]
    counted = greenfly.load(fast=True).count(photo).counted
    for network in networks:
        found = detect(Pyramid(photo), Network(network, model.plan.strides, model.card.labels), model.plan, 0.2)
        assert average_precision([found], [counted]) > 0.95


def test_a_checkpoint_brings_back_the_very_same_learner(job):
    first, sampler = trainer_and_sampler(job)
    list(train_steps(first, sampler, job.labels, [0.1, 0.2]))
    Checkpoint(job).save(first, RunState(0.25, 0.7, copy.deepcopy(first.ema.state_dict())))
    second, _ = trainer_and_sampler(job)
    best = Checkpoint(job).restore(second)
    assert (best.progress, best.best_score, second.steps) == (0.25, 0.7, 2)

    gradients = [torch.randn(weight.shape) for weight in first.detector.parameters() if weight.requires_grad]
    for trainer in (first, second):
        trainer.update([SimpleNamespace(gradients=gradients)], 0.3)
    torch.testing.assert_close(first.ema.state_dict(), second.ema.state_dict())


def test_weights_that_were_clearly_better_earlier_are_kept(job, monkeypatch):
    monkeypatch.setattr(run, "_VALIDATION_SECONDS", 0)
    monkeypatch.setattr(run, "_TRAINING_PER_OVERHEAD", 0)
    job = replace(job, steps=6, recipe=replace(job.recipe, validations=2))
    trainer, sampler = trainer_and_sampler(job)

    def ruin(status):
        if status.ap50 is not None:
            for grid in (trainer.detector.head.fine, trainer.detector.head.coarse):
                grid.score.bias.data.fill_(-20)

    run.fit(job, trainer, sampler, 0, ruin)
    assert trainer.detector.head.coarse.score.bias.max() < -15
    assert trainer.ema.head.coarse.score.bias.min() > -10


@pytest.mark.parametrize("step_seconds", [0.03, 0.15, 0.5])
def test_the_clock_leaves_time_to_finish_on_any_machine(job, monkeypatch, step_seconds):
    now = SimpleNamespace(monotonic=lambda: 10 + step_seconds * len(seen))
    monkeypatch.setattr(run, "time", now)
    seen = []
    for progress in run.Clock(replace(job, minutes=5), SimpleNamespace(device=torch.device("cpu")), 0, began=0):
        seen.append(progress)  # noqa: PERF402  (the list is the clock)
    assert seen == sorted(seen)
    assert seen[-1] > 0.99
    assert 300 - 200 * step_seconds < now.monotonic() < 300 - 50 * step_seconds


@pytest.mark.parametrize(("length", "scale"), [(6, 2), (15, 1), (35, 1), (50, 0.5), (200, 0.125)])
def test_the_scale_follows_the_boxes(length, scale):
    assert scale_for(Boxes.of([[0, 0, length, length / 2]] * 9)) == scale


def test_photos_that_the_starting_model_knows_never_check_it(leaves):
    start = replace(read_model(), learned_from=frozenset(leaf.digest for leaf in leaves[:25]))
    job = job_for(Dataset(Path("leaves"), ("aphid",), tuple(leaves)), Path("model"), 1, start=start)
    held_out = job.validation["validation"].samples
    assert len(held_out) >= 9
    assert set(held_out) <= set(leaves[25:])
    assert {*held_out, *job.sources[0].samples} == set(leaves)


def test_a_test_folder_beside_the_training_photos_stays_out(add_set, tmp_path):
    add_set("set/train", slice(6))
    add_set("set/test", slice(6, 12))
    job = job_for(read_dataset(tmp_path / "set", for_training=True), Path("model"), 1, start=None)
    used = [*job.sources[0].samples, *job.validation["validation"].samples]
    assert [sample.photo.parent.name for sample in used] == ["train"] * 6


def test_a_poor_box_on_a_real_insect_is_no_false_positive():
    found = Boxes.of([[0, 0, 10, 10], [5, 0, 15, 10], [40, 40, 50, 50]], "aphid", [0.9, 0.8, 0.7])
    assert false_positives(found, Boxes.of([0, 0, 10, 10], "aphid")).scores.tolist() == [0.7]


def test_a_backbone_from_nothing_learns_on_the_same_loop(job):
    torch.manual_seed(0)
    trainer = Trainer(build_detector("greenfly", 1, pretrained=False), Recipe(batch=8, crop=64))
    losses = list(train_steps(trainer, trainer_and_sampler(job)[1], job.labels, [0.1] * 60))
    assert np.mean(losses[-10:]) < 0.8 * np.mean(losses[:5])


def job_on(samples, seed=0):
    return job_for(Dataset(Path("leaves"), ("aphid", "mummy"), tuple(samples)), Path("model"), 1, start=None, seed=seed)


def test_a_rare_label_is_always_learned(leaves):
    rare = replace(leaves[0], boxes=Boxes.of(leaves[0].boxes.corners, "mummy"))
    for seed in range(6):
        job = job_on([rare, *leaves[1:4]], seed)
        assert rare in job.sources[0].samples
        assert "`mummy`" in job.known_failures[-1]


def test_a_validation_folder_is_what_checks_the_model(leaves):
    samples = [replace(leaf, metadata={"folder": "valid" if i < 3 else "train"}) for i, leaf in enumerate(leaves[:9])]
    assert list(job_on(samples).validation["validation"].samples) == samples[:3]


def test_a_truncated_photo_is_named_before_training(leaves, tmp_path):
    (tmp_path / "cut.jpg").write_bytes(leaves[0].photo.read_bytes()[:3000])
    with pytest.raises(GreenflyError, match=r"cut\.jpg"):
        job_on([replace(leaves[0], photo=tmp_path / "cut.jpg"), *leaves[1:5]])


def test_a_small_label_is_not_shrunk_away_for_a_large_one():
    assert scale_for(Boxes.of([[0, 0, 170, 170]] * 96 + [[0, 0, 12, 12]] * 4, ["moth"] * 96 + ["aphid"] * 4)) == 1
