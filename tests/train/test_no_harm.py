from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
import torch

from greenfly.core.boxes import Boxes
from greenfly.core.model import read_model
from greenfly.core.sample import Dataset, Sample
from greenfly.data.crops import Crop
from greenfly.detect.runtime import Device
from greenfly.detect.verifier import WINDOW
from greenfly.evaluate.evaluation import evaluate
from greenfly.images.sample import render_leaf
from greenfly.train.comparison import Comparison, widened
from greenfly.train.data import VALIDATION, job_for
from greenfly.train.export import within_stages_of
from greenfly.train.rehearsal import Rehearsal
from greenfly.train.run import prepare
from greenfly.train.trainer import train_steps

ROW = Boxes.of([[20 * n, 0, 20 * n + 10, 10] for n in range(20)], "aphid")


def finding(hits, false=0):
    """A model that finds this many of each photo's 20 aphids, and weaker things that are none."""
    samples = [Sample(Path("leaf.jpg"), 400, 400, ROW) for _ in hits]
    wrong = Boxes.of([[20 * n, 50, 20 * n + 10, 60] for n in range(false)], "aphid", 0.6)
    return evaluate(samples, ["aphid"], [Boxes.join([ROW[:count], wrong]) for count in hits], {"aphid": 0.5})


def job_from(start, leaves, label):
    samples = tuple(replace(leaf, boxes=Boxes.of(leaf.boxes.corners, label)) for leaf in leaves)
    return job_for(Dataset(Path("leaves"), (label,), samples), Path("model"), 1, start=start)


@pytest.mark.parametrize("photos", [2, 5])
def test_of_two_equal_models_one_is_seldom_called_better(photos):
    models = [finding(hits) for hits in np.random.default_rng(0).binomial(20, 0.6, (6, photos))]
    assert np.mean([Comparison.of(new, old).is_better for new, old in permutations(models, 2)]) <= 0.07


def test_a_small_steady_gain_shows_although_the_photos_differ_far_more():
    old = np.array([2, 6, 10, 14, 17])
    compared = Comparison.of(finding(old + 2), finding(old))
    assert compared.is_better
    assert compared.mae_gain.interval == pytest.approx((2, 2))
    assert "is worse than the start" in next(Comparison.of(finding(old), finding(old + 2)).findings("start"))


def test_one_photo_shows_nothing_and_finding_more_does_not_excuse_counting_worse():
    assert not Comparison.of(finding([20]), finding([2])).is_better
    assert not Comparison.of(finding([20] * 9, false=10), finding([16] * 9)).is_better


def test_a_large_gain_on_a_few_unlike_photos_is_kept_but_not_called_better():
    old = finding([2, 2, 2, 2, 2])
    compared = Comparison.of(finding([20, 18, 2, 2, 1]), old)
    assert (compared.is_promising, compared.is_better) == (True, False)
    assert not Comparison.of(finding([8, 2, 2, 2, 1]), old).is_promising
    assert not Comparison.of(finding([20, 2]), finding([2, 2])).is_promising
    assert not Comparison.of(finding([20] * 5, false=10), finding([16] * 5)).is_promising


def test_an_interval_from_three_photos_is_about_students():
    errors = np.array([8, 9, 10])
    reach = 4.303 * errors.std(ddof=1) / np.sqrt(3)
    assert widened(finding(20 - errors)).scores.counts.mae.interval == pytest.approx((9 - reach, 9 + reach), abs=0.5)


def test_labels_keep_their_order_and_a_handful_of_photos_still_gives_a_comparison(leaves):
    job = job_from(read_model(), leaves[:8], "ant")
    assert (job.labels, job.marked) == (("aphid", "insect", "ant"), ("ant",))
    assert len(job.validation[VALIDATION].samples) == 3


def test_a_clock_that_leaps_moves_the_start_no_further_than_a_steady_one(leaves):
    job = job_from(read_model(), leaves[:4], "aphid")
    trainer, sampler = prepare(replace(job, recipe=replace(job.recipe, batch=4)))
    before = {name: value.clone() for name, value in trainer.ema.state_dict().items()}
    list(train_steps(trainer, sampler, job.labels, [0, 0.2, 0.4]))
    torch.testing.assert_close(trainer.ema.state_dict(), before, atol=2e-4, rtol=0)


def test_the_start_marks_what_the_photos_leave_unmarked():
    pixels, aphids = render_leaf(160, 160, 5, (20, 28))
    crop = Crop(pixels, Boxes.of(aphids.corners[0], "mummy"), frozenset(), 1)
    rehearsal = Rehearsal(read_model(), ["mummy"], frozenset({"aphid", "insect"}), 0)
    (completed,) = rehearsal([crop])
    # Each box lies on an aphid of its own, and the one that the photo marks keeps its label.
    nearest = np.linalg.norm(completed.boxes.centres[:, None] - aphids.centres, axis=2).argmin(axis=1)
    assert len(set(nearest)) == len(nearest) >= 4
    assert completed.boxes.labels.tolist() == ["mummy"] + ["aphid"] * (len(nearest) - 1)
    assert sum("insect" in each.boxes.labels for each in rehearsal([crop] * 48)) >= 2


def test_a_taught_start_gives_its_networks_labels_and_says_what_needs_teaching_again(leaves):
    start = read_model().with_lessons(b"lessons", ("ant", "mummy"), {"ant": 5, "mummy": 5})
    job = job_from(start, leaves[:4], "mummy")
    assert job.labels == ("aphid", "insect", "mummy")
    assert "no `ant`, so `greenfly teach` must add that again" in job.known_failures[-1]
    assert not within_stages_of(start, read_model()).lessons
    assert prepare(job)[0].detector.head.coarse.details.out_channels == 4 + 3


def test_with_a_new_label_the_verifier_only_says_what_is_an_insect():
    start = read_model()
    labels = (*start.card.labels, "mummy")
    small = {"thresholds": dict.fromkeys(labels, 0.5), "range_widths": None, "modes": {}}
    whole = within_stages_of(start, replace(start, card=replace(start.card, labels=labels), **small))
    tokens = np.random.default_rng(0).normal(size=(1 + (WINDOW // 14) ** 2, 768)).astype(np.float32)
    boxes = np.array([[10, 10, 40, 40], [60, 70, 90, 90]], np.float32)
    old, new = (np.array(Device().load(model.verifier)(tokens, boxes)[0][0]) for model in (start, whole))
    np.testing.assert_allclose(new, np.column_stack([old[:, 0], np.zeros((2, 3))]), atol=0.05)
