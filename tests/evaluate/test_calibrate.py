from pathlib import Path

import numpy as np
import pytest

from greenfly.core.boxes import Boxes
from greenfly.core.ranges import count_ranges, doubts
from greenfly.core.sample import Dataset, Sample
from greenfly.evaluate.calibrate import calibrate, counted_fairly


def photo_set(true_counts, scores, labels=("aphid",), label="aphid"):
    unsought = frozenset({"aphid", "insect"} - set(labels))
    truth = (Boxes.of(np.zeros((count, 4)), label) for count in true_counts)
    samples = tuple(Sample(Path("leaf.jpg"), 9, 9, boxes, unsought=unsought) for boxes in truth)
    return Dataset(Path(), labels, samples), [Boxes.of(np.zeros((len(some), 4)), label, some) for some in scores]


def simulated(rng, photos):
    """A counter that misses some aphids, more on some photos than others, and sees a few that are not there."""
    true = rng.negative_binomial(1.5, 0.04, photos)
    scores = [np.concatenate([rng.beta(rng.uniform(3, 7), 2, count), rng.beta(1.5, 5, 10)]) for count in true]
    return true, scores


def test_the_threshold_falls_between_the_true_and_the_false():
    photos = photo_set([3] * 4, [[0.9, 0.85, 0.8, 0.6, 0.55]] * 4)
    assert 0.6 < calibrate(["aphid"], [photos]).thresholds["aphid"] <= 0.8


def test_a_label_is_not_judged_where_nobody_looked_for_it():
    boards = photo_set([2] * 4, [[0.3, 0.3]] * 4, ("insect",), "insect")
    leaves = photo_set([0] * 4, [[0.6] * 50] * 4, ("aphid",), "insect")
    assert calibrate(["aphid", "insect"], [boards, leaves]).thresholds["insect"] <= 0.3


def test_a_label_that_no_validation_photo_holds_is_still_counted():
    assert calibrate(["aphid"], [photo_set([0] * 4, [[0.7]] * 4)]).thresholds["aphid"] <= 0.7


def test_too_few_photos_give_no_range_and_say_why():
    _, widths, note = calibrate(["aphid"], [photo_set(*simulated(np.random.default_rng(0), 8))])
    assert count_ranges({"aphid": 5}, widths) is None
    assert "needs 9 validation photos" in note
    assert "there were 8" in note


@pytest.mark.parametrize("photos", [9, 40])
def test_ranges_hold_the_truth_nine_times_in_ten(photos):
    rng, held = np.random.default_rng(1), []
    for _ in range(100):
        thresholds, widths, _ = calibrate(["aphid"], [photo_set(*simulated(rng, photos))])
        for true, scores in zip(*simulated(rng, 30), strict=True):
            doubt = doubts(Boxes.of(np.zeros((len(scores), 4)), "aphid", scores), thresholds)
            low, high = count_ranges({"aphid": int((scores >= thresholds["aphid"]).sum())}, widths, doubt)["aphid"]
            held.append(low <= true <= high)
    assert 0.87 <= np.mean(held) <= 0.95


def test_clean_photos_do_not_vouch_for_a_range():
    clean, infested = ([0] * 56, [[]] * 56), ([60] * 4, [[0.9] * 30] * 4)
    assert calibrate(["aphid"], [photo_set(*map(list.__add__, clean, infested))]).widths is None


def test_a_rare_label_gets_no_range_while_the_others_do():
    photos = photo_set(*simulated(np.random.default_rng(0), 20), labels=("aphid", "insect"))
    _, widths, note = calibrate(["aphid", "insect"], [photos])
    ranges = count_ranges({"aphid": 30, "insect": 200}, widths)
    assert ranges["insect"] is None
    assert ranges["aphid"][0] < 30 < ranges["aphid"][1]
    assert "None for insect" in note


def test_too_few_photos_inherit_a_range_that_is_widened_to_hold_them():
    photos = photo_set([10, 10, 40], [[0.9] * 10] * 3)
    _, widths, note = calibrate(["aphid"], [photos], {"aphid": 0.1, "all": 9.0})
    assert count_ranges({"aphid": 10}, widths)["aphid"][1] == 40
    assert widths["all"] == 9
    assert "unchecked" in note


def test_no_photo_is_counted_at_a_threshold_that_it_chose():
    photos = photo_set([2, 2], [[0.2, 0.2], [0.9, 0.9, 0.4, 0.4]])
    (counted,) = counted_fairly(["aphid"], [photos])
    assert [len(boxes) for boxes in counted] == [0, 4]
