"""The pictures in faults/ are one rendered leaf with 40 aphids, as it is and spoiled."""

from pathlib import Path

import numpy as np
import pytest

import greenfly
from greenfly.core.boxes import Boxes
from greenfly.core.ranges import count_ranges, doubts
from greenfly.images.sample import render_leaf

FAULTS = Path(__file__).parent / "faults"


@pytest.fixture(scope="module", params=[False, True], ids=["default", "fast"])
def any_counter(request):
    return greenfly.load(fast=request.param)


@pytest.mark.parametrize(
    ("name", "quality"),
    [("sharp", "ok"), ("blurred-stamped", "blurred"), ("blurred-noise", "blurred"), ("night-info-bar", "too dark")],
)
def test_a_stamp_or_noise_does_not_hide_a_poor_photo(any_counter, name, quality):
    assert any_counter.count(FAULTS / f"{name}.jpg").quality == quality


def test_a_clean_leaf_is_a_true_zero(any_counter):
    result = any_counter.count(render_leaf(aphids=0, seed=5)[0])
    assert (result.quality, result.counts["aphid"]) == ("ok", 0)


def test_stamped_blurred_photos_give_no_decision(cli, shared):
    cli("count", shared / "faults/stamp-gives-wait/stamped", "--out", "out", "--no-overlays")
    rows = Path("out/counts.csv").read_text().splitlines()[1:]
    assert rows
    assert all("blurred" in row for row in rows)


def test_a_kitchen_gets_no_count(counter, shared):
    assert counter.count(shared / "data/camera/phone.HEIC").quality == "no plant"


def test_the_command_says_how_to_retake(cli):
    assert "tap the leaf to focus" in cli("count", FAULTS / "blurred-noise.jpg").stderr


def test_near_misses_and_risk_raise_only_the_upper_end():
    counts, widths = {"aphid": 20}, {"aphid": 0.5, "all": 0.5}
    doubt = doubts(Boxes.of(np.zeros((30, 4)), "aphid", 0.4), {"aphid": 0.5})
    plain, doubtful, risky = (count_ranges(counts, widths, *more)["aphid"] for more in ((), (doubt,), (None, 0.4)))
    assert plain[0] == doubtful[0] == risky[0]
    assert plain[1] < min(doubtful[1], risky[1])


def test_the_range_of_all_never_lies_below_a_labels():
    rng = np.random.default_rng(0)
    for _ in range(200):
        counts = dict(zip("ab", rng.integers(100, size=2).tolist(), strict=True))
        ranges = count_ranges(counts, dict(zip(("a", "b", "all"), rng.uniform(0, 3, 3), strict=True)))
        assert (np.array(ranges["all"]) >= [ranges["a"], ranges["b"]]).all()
