import json
from pathlib import Path

import numpy as np
import pytest

from greenfly.batch.output import JOURNAL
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


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("species,count", ["aphid,60", "mummy,5", "ladybird,1", "aphid,70", "mummy,0", "ladybird,0"]),
        ("species,count", ["M. persicae,60", "M. persicae,70", "Mummies,5"]),
        ("leaf,stage,count", ["1,nymph,50", "1,adult,10", "1,mummy,5", "2,nymph,70"]),
        ("unit,label,count", ["a,aphid,60", "A,mummy,5", "b,aphid,30", "b,winged,40"]),
    ],
)
def test_a_row_for_each_species(cli, header, rows):
    (found,) = json.loads(cli("trend", write(header, *rows), "--json").stdout)["places"]
    assert (found["mean"], found["visits"][0]["units"], found["parasitised_share"]["share"]) == (65, 2, 5 / 135)


def test_a_unit_without_a_row_of_aphids_is_noted():
    sheet = read_sheet(write("leaf,species,count", "1,aphid,4", "2,ladybird,1"))
    assert ([record.count for record in sheet.records], "as on line 3" in sheet.notes[0]) == ([4, 0], True)


def test_species_that_only_describe_a_row():
    for rows in (["Myzus persicae,6", ",0", "none,0"], ["pepper,6", "tomato,0", "pepper,0"]):
        assert [record.count for record in read_sheet(write("species,count", *rows)).records] == [6, 0, 0]
    with pytest.raises(GreenflyError, match="column `unit`"):
        read_sheet(write("species,count", "nymph,3", "nymph,4", "winged,1"))
    with pytest.raises(GreenflyError, match="only of: whitefly"):
        read_sheet(write("species,count", "whitefly,3"))
    assert read_sheet(write("species,count", "aphid,1", "thrips,3"), label="thrips").records[0].count == 3


@pytest.mark.parametrize("label", ["aphid", "insect"])
def test_all_insects_are_counted_once_whichever_label_is_followed(label):
    (record,) = read_sheet(write("aphid,insect", "2,113"), label=label).records
    assert (record.count, record.insects) == ({"aphid": 2, "insect": 113}[label], 115)


def test_an_unfinished_run_is_noted():
    file = write("aphid", "2").rename("counts.csv")
    assert read_sheet(file).notes == []
    Path(JOURNAL).touch()
    assert "unfinished" in read_sheet(file).notes[0]
