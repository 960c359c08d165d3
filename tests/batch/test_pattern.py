import itertools
import random
from pathlib import Path

import pytest

from greenfly.batch.pattern import Pattern
from greenfly.errors import GreenflyError


def fit(pattern, *paths):
    return Pattern(pattern).fit({Path(path): path.count("/") for path in paths})


@pytest.mark.parametrize(
    ("pattern", "path", "values"),
    [
        ("{date}/{place}/{kind}/*", "photos/2026-06-01/House 1/leaf/IMG_1.jpg", ["2026-06-01", "House 1", "leaf"]),
        ("{genotype}_{rep}_d{day}.jpg", "a/WT_2_d07.JPG", ["WT", "2", "07"]),
        ("{genotype}_{rep:number}_d{day}", "Col_0_2_d0,5.png", ["Col_0", "2", "0.5"]),
        ("{date}-{place}", "2026-06-01-north-house.jpg", ["2026-06-01", "north-house"]),
        ("{date}_{place}.*", "2026_06_01_A.tif", ["2026-06-01", "A"]),
        ("{Date}\\{place}\\", "1 June 2026/Gewa\u0308chshaus/x.jpg", ["2026-06-01", "Gew\u00e4chshaus"]),
        ("IMG_{day}_*", "IMG_20260601_091240_1.jpg", ["2026-06-01"]),
        ("{date:mdy}/*", "01-06-2026/x.jpg", ["2026-01-06"]),
        ("{dose} (mg)+*", "0.5 (mg)+a.jpg", ["0.5"]),
    ],
)
def test_parts_become_cells(pattern, path, values):
    assert list(fit(pattern, path).cells[Path(path)].values()) == values


@pytest.mark.parametrize(
    ("pattern", "good", "bad", "cause"),
    [
        ("{genotype}_{rep}_d{day}", "WT_1_d3.jpg", "Col_0_1_d3.jpg", "could be"),
        ("{genotype}_{rep}_d{day}", "WT_1_d3.jpg", "WT_1_d3 (copy).jpg", "where the pattern has"),
        ("{date}/*", "2026-06-01/a.jpg", "2026-06-31/a.jpg", "no date"),
        ("{genotype}/{rep}/*", "all/WT/1/a.jpg", "all/WT/a.jpg", "another depth"),
        ("{genotype}/{rep}/*", "all/WT/1/a.jpg", "all/WT/1/old/a.jpg", "another depth"),
    ],
)
def test_a_misfit_gets_its_cause_and_no_cells(pattern, good, bad, cause):
    cells, misfits = fit(pattern, good, bad)
    assert list(cells) == [Path(good)]
    assert cause in misfits[Path(bad)]


def test_any_depth_can_be_asked_for():
    assert not fit("**/{place}/*", "a/north/1.jpg", "a/b/south/1.jpg").misfits


def test_dates_take_the_order_that_one_of_them_shows():
    cells, _ = fit("{date}/*", "01-06-2026/a.jpg", "15-06-2026/a.jpg")
    assert [own["date"] for own in cells.values()] == ["2026-06-01", "2026-06-15"]
    with pytest.raises(GreenflyError, match=r"2026-01-06 or 2026-06-01. Write \{date:dmy\}"):
        fit("{date}/*", "01-06-2026/a.jpg", "08-06-2026/a.jpg")


@pytest.mark.parametrize("pattern", ["", "*.jpg", "{a}/{a}", "{a", "{}", "{a:big}", "{a}/**/*", "{a}" + "*_" * 30])
def test_a_faulty_pattern_is_refused(pattern):
    with pytest.raises(GreenflyError, match="pattern"):
        Pattern(pattern)


def test_a_name_fits_if_it_can_be_cut_in_just_one_way():
    rng = random.Random(0)
    for name in ("".join(rng.choices("ab_", k=rng.randint(3, 9))) for _ in range(300)):
        cuts = itertools.combinations([at for at, letter in enumerate(name) if letter == "_"], 2)
        ways = [way for i, j in cuts if all(way := [name[:i], name[i + 1 : j], name[j + 1 :]])]
        found = [list(cells.values()) for cells in fit("{x}_{y}_{z}", f"{name}.jpg").cells.values()]
        assert found == (ways if len(ways) == 1 else [])
