import json
import math
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest

from greenfly.monitor.efficacy import outcome_of
from greenfly.monitor.records import Record
from greenfly.monitor.trials import Entry, trials_in

HEAD = "date,place,treatment,count,trial,event"


@pytest.fixture
def trend(cli):
    def run(lines, *options, head=HEAD):
        Path("sheet.csv").write_text("\n".join([head, *lines]), "utf-8")
        done = cli("trend", "sheet.csv", "--json", *options)
        return json.loads(done.stdout) if done.status == 0 else done.stderr

    return run


def plot(place, treatment, counts, trial=""):
    """`counts` are by day of June."""
    return [f"2026-06-{day:02},{place},{treatment},{count},{trial}" for day, count in counts.items()]


def spray(place, day):
    return f"2026-{day},{place},,,,spray"


def values(record):
    return [each["efficacy"]["value"] for each in record["efficacy"]]


@pytest.mark.parametrize(("places", "trials"), [("AABB", ("", "")), ("ABCD", "XY"), ("AAAA", "XY")])
def test_two_trials_on_the_same_days(trend, places, trials):
    arms = [("soap", 12, 6), ("control", 10, 20), ("soap", 100, 50), ("control", 100, 100)]
    rows = [row for n, (arm, a, b) in enumerate(arms) for row in plot(places[n], arm, {1: a, 8: b}, trials[n // 2])]
    found = trend(rows)
    assert values(found) == pytest.approx([0.75, 0.5])
    assert (found["efficacy"][0]["treated_means"], found["efficacy"][0]["control_means"]) == ([12, 6], [10, 20])
    assert sorted(each["mean"] for each in found["places"]) == [6, 20, 50, 100]


@pytest.mark.parametrize("name", ["Water", "WT"])
def test_the_user_picks_the_control(trend, cli, name):
    rows = plot("T", "soap", {1: 12, 8: 6}) + plot("C", name, {1: 10, 8: 20})
    assert (values(trend(rows)), len(trend(rows)["trials"][0]["means"])) == ([], 4)
    shown = cli("trend", "sheet.csv").stdout
    assert all(text in shown for text in ("Which is the control", "--control", "12.0"))
    assert values(trend(rows, "--control", name.upper())) == [0.75]
    assert f"one of the sheet's: {name}, soap" in trend(rows, "--control", "Watr")
    assert values(trend([row.replace(name, "Untreated control") for row in rows])) == [0.75]


@pytest.mark.parametrize("control", [(1, 9), (2, 9), (2, 8)])
def test_no_effect_with_arms_counted_a_day_apart(trend, control):
    rows = plot("T", "soap", {1: 20, 8: 20 * 2**7}) + plot("C", "control", {day: 40 * 2**day for day in control})
    assert values(trend([*rows, spray("T", "06-01")])) == pytest.approx([0])


def test_a_missed_plot_is_left_out_of_both_days(trend):
    rows = plot("T1", "soap", {1: 100, 8: 50}) + plot("T2", "soap", {1: 10, 8: 5})
    found = trend(rows + plot("C1", "control", {1: 100, 8: "NA"}) + plot("C2", "control", {1: 10, 8: 10}))
    assert values(found) == [0.5]
    assert "C1 (control)" in found["efficacy"][0]["note"]


def test_an_old_spray_is_not_the_treatment(trend):
    rows = [*plot("T", "soap", {1: 10, 4: 20, 8: 10}), *plot("C", "control", {1: 40, 4: 40, 8: 40})]
    found = trend([*rows, spray("T", "04-02"), spray("T", "06-05")])
    assert (values(found), found["trials"][0]["treated"]) == ([0.5], "2026-06-05")
    assert "2026-04-02" in found["trials"][0]["notes"][0]
    assert values(trend([*rows, spray("T", "04-02")])) == [-1, 0]
    assert values(trend([*rows, spray("T", "06-01")], "--treated", "2026-06-04")) == [0.5]
    assert [each["formula"] for each in trend([*rows, spray("T", "05-30")])["efficacy"]] == ["Abbott"] * 3
    assert "like 2026-06-30" in trend(rows, "--treated", "4/6")


def test_a_growers_log_of_treatments_is_no_trial(trend):
    assert trend(plot("A", "soap", {1: 9}) + plot("A", "oil", {8: 3}) + plot("B", "", {1: 2, 8: 2}))["trials"] == []


def test_a_bioassay_from_the_names_of_its_photos(trend, cli):
    rows = [
        f"p/{line}_{rep}_d{day}.jpg,p,2026-01-01T09:00,{line},{rep},{day},{well},{10 * rep * growth ** (day // 7)}"
        for line, growth in (("WT", 4), ("mut", 2))
        for rep in (1, 2, 3)
        for day in (0, 7, 14)
        for well in ("A1", "A2")
    ]
    head = "photo,folder,taken,genotype,rep,day,region,aphid"
    found = trend(rows, "--control", "WT", head=head)
    assert (values(found), found["notes"]) == (pytest.approx([0.5, 0.75]), [])
    assert [(each["treatment"], each["date"], each["visits"][0]["units"]) for each in found["places"]] == [
        ("WT", "day 14", 6),
        ("mut", "day 14", 6),
    ]
    assert [each["doubling_days"] for each in found["places"]] == pytest.approx([3.5, 7])
    assert cli("trend", "sheet.csv", "--control", "WT", "--out", "out").status == 0
    assert "day 7" in Path("out/trial-means.csv").read_text("utf-8")
    assert "2000-" not in Path("out/report.html").read_text("utf-8")
    other = head.replace("genotype", "host")
    assert "`host` are taken together" in trend(rows, head=other)["notes"][0]
    assert values(trend(rows, "--by", "Host", "--control", "WT", "--treated", "7", head=other)) == [0.5]


def test_dated_folders_are_one_place(trend):
    rows = [f"{day}/{house}/a.jpg,{day}/{house},,{day},3" for day in ("2026-06-01", "2026-06-08") for house in "AB"]
    found = trend(rows, head="photo,folder,taken,date,aphid")["places"]
    assert [(each["place"], len(each["visits"])) for each in found] == [("A", 2), ("B", 2)]


def simulated(rng, plots, efficacy, start):
    """Plots differ in their start and their growth, leaves are clumped, some counts are late, and some are missed."""
    for arm, share in (("control", 1), ("soap", 1 - efficacy)):
        for number in range(plots):
            level, rate = start * rng.lognormal(0, 0.6 * (plots > 1)), rng.normal(0.1, 0.03 * (plots > 1))
            days = [0, 7 + (arm == "control")][: 1 if number == 3 and rng.random() < 0.3 else 2]
            for day in days:
                mean = level * math.exp(rate * day) * (share if day else 1)
                for count in rng.negative_binomial(1, 1 / (1 + mean), 10).tolist():
                    yield Entry(Record(date(2026, 6, 1) + timedelta(day), f"{arm} {number}", count, "leaf", "", arm))


@pytest.mark.parametrize(("plots", "efficacy", "start"), [(4, 0, 20), (4, 0.8, 20), (1, 0.5, 20), (3, 0.98, 1)])
def test_efficacy_finds_the_truth_and_its_interval_holds_it(plots, efficacy, start):
    rng = np.random.default_rng(0)
    trials = (trials_in(simulated(rng, plots, efficacy, start), []) for _ in range(300))
    found = [outcome_of(trial).effects[0].efficacy for (trial,) in trials]
    assert np.median([each.value for each in found]) == pytest.approx(efficacy, abs=0.05)
    assert 0.92 <= np.mean([low <= efficacy <= high for _, (low, high) in found]) <= 0.995


def test_a_leaf_that_was_retaken_counts_in_a_trial(trend):
    rows = [f"2026-06-0{day},a,control,10,a" for day in (1, 8)] + ["2026-06-01,b,soap,10,b", "2026-06-08,b,soap,,b"]
    [trial] = trend([*rows, "2026-06-08,b,soap,5,b"], head="date,place,treatment,count,unit")["efficacy"]
    assert trial["henderson_tilton"]["value"] == pytest.approx(0.5)
