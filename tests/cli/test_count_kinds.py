"""A model that calls its aphids `winged` must come to all that the bundled one does."""

import json
from pathlib import Path

import numpy as np
import pytest

import greenfly
from greenfly.batch.rows import count_columns
from greenfly.core.boxes import Boxes
from greenfly.core.ranges import count_ranges, moved_ranges
from greenfly.core.sample import Sample
from greenfly.evaluate.evaluation import evaluate
from greenfly.field.nozzle import Boom, Nozzles
from greenfly.field.scene import Scene
from greenfly.images.draw import draw_overlay
from greenfly.images.sample import SAMPLE_PATH


def in_a_row(*labels):
    return Boxes.of([(12 * at + 5, 5, 12 * at + 15, 15) for at in range(len(labels))], labels)


def test_from_the_photo_to_its_trend(cli, relabelled_model, read_csv):
    plain = greenfly.load(fast=True).count(SAMPLE_PATH)
    shown = cli("count", "--sample", "--fast", "--model", relabelled_model("winged", "mummy"), "--out", "out").stdout
    assert shown.split()[:6] == ["photo", "aphids", "range", "winged", "range", "mummy"]
    (row,) = read_csv("out/counts.csv")
    aphids = int(row["aphids"])
    assert aphids == int(row["winged"]) == pytest.approx(plain.aphids, rel=0.2)
    assert (row["level"], int(row["aphids_low"]) < aphids < int(row["aphids_high"])) == (plain.level, True)
    dated = {"date": "2026-06-01", **row, "mummy": str(aphids)}
    Path("dated.csv").write_text("\n".join(map(",".join, (dated, dated.values()))))
    (found,) = json.loads(cli("trend", "dated.csv", "--json").stdout)["places"]
    assert (found["mean"], found["winged_share"]["share"], found["parasitised_share"]["share"]) == (aphids, 1, 0.5)


def test_kinds_make_one_cluster_and_turn_a_nozzle_on(relabelled_model):
    counter = greenfly.load(relabelled_model("nymph", "winged"), fast=True)
    result = counter.recounted(counter.count(SAMPLE_PATH), in_a_row(*["nymph", "winged"] * 3))
    assert (result.aphids, result.clusters.aphids.tolist(), result.level) == (6, [6], "mild")
    assert result.aphids_range[0] <= 6 <= result.aphids_range[1]
    boom = Boom(1, "density", on=6)
    boom.check_labels(counter.labels)
    assert Nozzles(boom).states(result, 0) == ("spray",)
    mummies = counter.recounted(result, in_a_row(*["mummy"] * 6))
    assert (mummies.level, Nozzles(boom).states(mummies, 0)) == ("none", ("off",))


def test_the_sum_has_a_range_though_a_new_kind_has_none():
    counts = {"aphid": 30, "winged": 20, "mummy": 9}
    ranges = count_ranges(counts, {"aphid": 0.5, "winged": None, "mummy": None, "all": 0.5})
    assert ranges["aphids"] == count_ranges({"aphid": 50}, {"aphid": 0.5, "all": 0.5})["aphid"] == (40, 60)
    assert moved_ranges(ranges, counts, {"aphid": 29, "winged": 25, "mummy": 0})["aphids"] == (44, 64)


def test_a_label_called_aphids_keeps_its_column():
    assert list(count_columns(["Aphids", "winged"]))[9:12] == ["all aphids", "Aphids", "winged"]
    assert list(count_columns(["aphids", "mummy"]))[9:11] == ["aphids", "mummy"]


def test_doubt_about_its_kind_loses_no_aphid_in_a_video():
    scene = Scene(dict.fromkeys(("insect", "nymph", "adult"), 0.5))
    for label in ["insect"] * 3 + ["nymph", "adult"] * 2:
        scene.look(in_a_row(label), np.eye(3), (100, 100))
    assert (scene.total["insect"], sum(scene.total.values())) == (0, 1)


@pytest.mark.parametrize(
    ("truth", "found", "expected"),
    [
        ("aphid aphid aphid", "aphid winged nymph mummy", {"aphid": (3, 3)}),
        ("winged nymph nymph", "aphid aphid aphid mummy", {"aphid": (3, 3)}),
        ("winged nymph nymph", "winged aphid aphid", {"aphid": (2, 2), "winged": (1, 1)}),
        ("winged", "winged aphid", {"winged": (1, 1)}),
    ],
)
def test_kinds_that_one_side_lacks_are_scored_as_aphids(truth, found, expected):
    samples = [Sample(Path("a.jpg"), 100, 100, in_a_row(*truth.split()))]
    judged = evaluate(
        samples, sorted(set(truth.split())), [in_a_row(*found.split())], dict.fromkeys(found.split(), 0.5)
    )
    assert {label: (own.objects, own.counted) for label, own in judged.by_label.items()} == expected
    assert judged.scores.ap50.value == 1


def test_every_label_has_a_colour_of_its_own():
    labels = [f"kind {number}" for number in range(30)]
    overlay = draw_overlay(np.zeros((30, 400, 3), np.uint8), in_a_row(*labels), dict.fromkeys(labels, 1))
    assert len({tuple(overlay[4, 12 * at + 10]) for at in range(30)}) == 30
