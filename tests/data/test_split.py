"""How photos are dealt. Finding near-duplicates has its own tests."""

from pathlib import Path

import numpy as np
import pytest

from greenfly.core.boxes import Boxes
from greenfly.core.sample import Sample
from greenfly.data.duplicates import Comparison, Duplicate
from greenfly.data.split import split_samples
from greenfly.errors import GreenflyError


@pytest.fixture(autouse=True)
def duplicates(monkeypatch):
    pairs = []
    monkeypatch.setattr("greenfly.data.split.compare_scenes", lambda _: Comparison(pairs, {}))
    return pairs


def photos(counts, **columns):
    return [
        Sample(
            Path(f"{index}.jpg"),
            9,
            9,
            Boxes.of([(0, 0, 1, 1)] * count),
            {name: str(values[index]) for name, values in columns.items()},
        )
        for index, count in enumerate(counts)
    ]


def boxes_in(part):
    return sum(len(sample.boxes) for sample in part)


@pytest.mark.parametrize("seed", range(5))
def test_parts_keep_the_ratios_in_photos_and_boxes(seed):
    samples = photos(np.random.default_rng(seed).exponential(20, 200).astype(int))
    parts = split_samples(samples, [8, 1, 1], seed=seed)
    assert sorted(sample.photo for part in parts for sample in part) == sorted(sample.photo for sample in samples)
    assert [len(part) for part in parts] == pytest.approx([160, 20, 20], abs=3)
    assert [boxes_in(part) / boxes_in(samples) for part in parts] == pytest.approx([0.8, 0.1, 0.1], abs=0.02)


def test_the_seed_decides():
    samples = photos([1] * 30)
    assert (
        split_samples(samples, [1] * 3, seed=1)
        == split_samples(samples, [1] * 3, seed=1)
        != split_samples(samples, [1] * 3, seed=2)
    )


def test_groups_and_duplicates_stay_together(duplicates):
    samples = photos([3] * 24, board=[index // 3 for index in range(24)])
    duplicates.append(Duplicate(0, 23, "a copy"))
    for seed in range(5):
        boards = [
            {each.metadata["board"] for each in part}
            for part in split_samples(samples, [1] * 3, seed=seed, group="board")
        ]
        assert sum(map(len, boards)) == 8
        assert any({"0", "7"} <= part for part in boards)


def test_a_rare_stratum_reaches_every_fold():
    samples = photos([2] * 45, light=["dusk"] * 5 + ["sun"] * 40)
    folds = split_samples(samples, [1] * 5, stratify="light")
    assert [[each.metadata["light"] for each in fold].count("dusk") for fold in folds] == [1] * 5


@pytest.mark.parametrize("seed", range(5))
def test_every_part_gets_boxes_or_at_least_a_photo(seed):
    assert all(map(boxes_in, split_samples(photos([90, 1, 1, 0, 0, 0]), [8, 1, 1], seed=seed)))
    assert [boxes_in(part) for part in split_samples(photos([0, 5, 0]), [1, 8, 1], seed=seed) if part] == [0, 5, 0]
    assert [len(part) for part in split_samples(photos([1, 1]), [9, 0, 1], seed=seed)] == [1, 0, 1]


@pytest.mark.parametrize("ratios", [[0, 0], [2, -1], [1, float("nan")], [1, float("inf")]])
def test_senseless_ratios_are_refused(ratios):
    with pytest.raises(GreenflyError, match="8:1:1"):
        split_samples(photos([1]), ratios)
