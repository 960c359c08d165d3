import json
from pathlib import Path

import numpy as np
import pytest

from greenfly.errors import GreenflyError
from greenfly.monitor.count_sheet import read_sheet
from greenfly.monitor.means import Share


def write(header, *rows):
    lines = [f"date,place,kind,{header}", *(f"2026-06-01,A,leaf,{row}" for row in rows)]
    Path("sheet.csv").write_text("\n".join(lines))
    return Path("sheet.csv")


@pytest.fixture(autouse=True)
def in_an_empty_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("Wingless,Winged,Mummies,Whiteflies,Temperature,% winged", ["12,3,4,9,21,20", "4,1,1,0,22,20"]),
        ("count,alates,No. of mummies,dead", ["15,3,4,7", "5,1,1,0"]),
        ("aphids,winged count,mummy,adult", ["15,3,4,yes", "5,1,1,no"]),
        ("aphid,nymphs,winged aphids,parasitised", ["2,10,3,4", "0,4,1,1"]),
    ],
)
def test_a_sheet_gives_the_live_aphids_and_the_shares(cli, header, rows):
    (found,) = json.loads(cli("trend", write(header, *rows), "--json").stdout)["places"]
    assert (found["mean"], found["winged_share"]["share"], found["parasitised_share"]["share"]) == (10, 4 / 20, 5 / 25)
    assert sorted(each["mean"] for each in found["by_label"].values()).count(2.5) == 1
    assert "temperature" not in found["by_label"]


def test_the_table_and_the_report_show_the_kinds(cli):
    shown = cli("trend", write("wingless,winged,mummies", "12,3,4", "4,1,1"), "--out", "out").stdout
    assert all(text in shown for text in ("winged a leaf", "parasitised share", "20% (", "sum of: wingless, winged"))
    assert "Shares, %" in Path("out/report.html").read_text("utf-8")
    assert "winged share" in Path("out/kinds-by-visit.csv").read_text("utf-8")


def test_what_nobody_looked_for_has_no_share(cli):
    (found,) = json.loads(cli("trend", write("count,mummies", "5,2", "7,"), "--json").stdout)["places"]
    assert (found["mean"], found["winged_share"], found["parasitised_share"]) == (6, None, None)
    assert "line 3: mummies" in read_sheet(Path("sheet.csv")).notes[0]


def test_a_missing_kind_makes_the_count_missing():
    assert [record.count for record in read_sheet(write("nymph,adult", "5,2", "7,NA", ",")).records] == [7, None, None]


@pytest.mark.parametrize(
    ("header", "rows", "cause"),
    [
        ("aphid,winged", ["5,2", "7,"], "line 3: `winged` is empty"),
        ("aphid,winged", ["5,2", "7,many"], "line 3"),
        ("aphids,winged", ["5,2", "1,4"], "line 3: `winged` is more than `aphids`"),
        ("mummies", ["5"], "no column"),
    ],
)
def test_an_unclear_sheet_is_refused(header, rows, cause):
    with pytest.raises(GreenflyError, match=cause):
        read_sheet(write(header, *rows))


def test_one_label_can_be_followed():
    assert read_sheet(write("count,whitefly", "5,2"), label="whitefly").records[0].count == 2


def test_even_units_give_wilsons_interval():
    assert Share.of([(2, 10)] * 10).interval == pytest.approx((0.1334, 0.2888), abs=1e-4)


def test_a_share_is_within_its_interval_where_leaves_differ():
    rng, held = np.random.default_rng(0), 0
    for _ in range(300):
        wholes = rng.negative_binomial(2, 0.1, 20)
        low, high = Share.of(list(zip(rng.binomial(wholes, rng.beta(1, 4, 20)), wholes, strict=True))).interval
        held += low <= 0.2 <= high
    assert 0.9 <= held / 300 <= 0.99
