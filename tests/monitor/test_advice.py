"""Ordinary, messy records, and the advice that they must give."""

import json
import re
import runpy
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from greenfly.monitor.records import Event, Record
from greenfly.monitor.rules import read_rules
from greenfly.monitor.tags import is_alike
from greenfly.monitor.trend import Settings, trends

JUNE = date(2026, 6, 1)


def on(day):
    return JUNE + timedelta(day)


def leaves(day, counts, **tags):
    """As a model counts them."""
    return [Record(on(day), "North", count, "leaf", model="m", error=3)._replace(**tags) for count in counts]


def board(day, aphids, insects=None, name="A"):
    return Record(on(day), "North", aphids, "board", name, model="m", insects=insects)


def event(day, action, unit=""):
    return Event(on(day), "North", action, unit)


def every(records, threshold=10, events=(), today=None):
    settings = Settings(read_rules()[threshold]) if isinstance(threshold, str) else Settings(threshold=threshold)
    return trends(records, events, lambda _: settings, max(r.day for r in records) if today is None else on(today))


def only(*given, **named):
    (trend,) = every(*given, **named)
    for sentence in (trend.decision.advice, trend.decision.next_step):
        assert re.fullmatch(r"[A-Z][^()\[\]]*\.", sentence)
        assert ". " not in sentence
    return trend


def catch(trend):
    return [(each.day - JUNE).days for each in trend.catches], [each.insects for each in trend.catches]


def test_four_full_leaves_are_enough_to_treat_and_four_clean_ones_not_to_wait():
    assert only(leaves(0, [40, 55, 73, 90])).decision.action == "treat"
    assert only(leaves(0, [0] * 4)).decision.action == "sample more"
    assert only(leaves(0, [500])).decision.action == "sample more"


def test_the_estimate_of_how_many_more_is_honest():
    first = leaves(0, [3] * 13 + [2] * 8)
    decision = only(first, 5).decision
    more = int(re.match(r"Take about (\d+) more leaves by 3 June", decision.next_step)[1])
    assert ("total is 55" in decision.reason, "decides sooner" in decision.next_step) == (True, True)
    assert 5 < more <= 50
    assert int(re.search(r"wait at (\d+)", decision.reason)[1]) > 55
    assert only(first + leaves(1, [2.6] * more), 5).decision.action == "wait"


@pytest.mark.parametrize("count", [3, 10, 21, 60, 99, 100, 300])
def test_no_line_is_named_that_the_total_has_passed_and_no_scout_takes_over_a_hundred(count):
    for mean in np.linspace(0, 30, 61):
        decision = only(leaves(0, [mean] * count), 5).decision
        if decision.action == "sample more":
            assert count + int(re.search(r"(\d+) more", decision.next_step)[1]) <= 100
            assert all(int(line) > mean * count for line in re.findall(r"treat at (\d+)", decision.reason))
            assert all(int(line) >= mean * count for line in re.findall(r"wait at (\d+)", decision.reason))


@pytest.mark.parametrize("more", [5, 30])
def test_leaves_of_the_next_morning_finish_the_visit(more):
    trend = only(leaves(0, [3] * 21) + leaves(1, [4] * more), 5)
    assert ([len(visit.units) for visit in trend.series.visits], trend.growth) == ([21 + more], None)


def test_a_daily_round_that_decides_and_a_spray_keep_days_apart():
    assert len(only(leaves(0, [1] * 20) + leaves(1, [2] * 20), 40).points) == 2
    assert len(only(leaves(0, [90] * 20) + leaves(1, [2] * 5), events=[event(0, "spray")]).points) == 2


def test_a_spoiled_late_leaf_hides_no_answer():
    assert only(leaves(0, [90] * 20) + leaves(1, [None])).decision.action == "treat"


def test_visits_weigh_by_their_units():
    assert only(leaves(0, [9] * 20) + leaves(1, [0])).summary()["mean"] == pytest.approx(180 / 21)
    trend = only(leaves(0, [2] * 20) + leaves(7, [4] * 20) + leaves(14, [8] * 20) + leaves(18, [0]))
    assert (trend.growth.doubling_days, trend.decision.action) == (pytest.approx(7), "sample more")
    days, means, sizes = [0, 7, 14], [2, 8, 3], [40, 40, 8]
    trend = only(
        [leaf for day, mean, size in zip(days, means, sizes, strict=True) for leaf in leaves(day, [mean] * size)]
    )
    assert trend.growth.rate == pytest.approx(np.polyfit(days, np.log(means), 1, w=np.sqrt(sizes))[0])


def test_aphids_rise_in_spite_of_weekly_releases():
    records = [leaf for week in range(4) for leaf in leaves(7 * week, [2**week] * 20)]
    releases = [event(7 * week, "biocontrol") for week in range(4)]
    trend = only(records, 20, releases)
    assert (trend.growth.direction, trend.growth.doubling_days, len(trend.points)) == ("rising", pytest.approx(7), 4)
    assert "rising in spite of the releases" in trend.decision.advice
    assert only(records, 10, releases).decision.action == "sample more"
    assert only(records, 20, releases, today=31).decision.action == "count again"


@pytest.mark.parametrize("names", ["AAAA", "ABCD", [""] * 4])
def test_a_new_board_each_week_shows_the_rise(names):
    events = [event(7 * week, action) for week in range(5) for action in ("new board", "biocontrol")]
    trend = only([board(7 * week + 7, 14 * 2**week, name=name) for week, name in enumerate(names)], events=events)
    assert [point.mean.value for point in trend.points] == [2, 4, 8, 16]
    assert (trend.growth.direction, trend.questions) == ("rising", [])


def test_a_fall_within_the_counters_noise_is_no_fall():
    readings = zip((2, 1, 2, 1, 3), (96, 119, 138, 162, 155), strict=True)
    trend = only([board(7 * week, *counts) for week, counts in enumerate(readings)])
    assert catch(trend) == ([7, 14, 21, 28], pytest.approx([23 / 7, 19 / 7, 24 / 7, 0]))
    assert (sum(7 * point.mean.value for point in trend.points), trend.questions) == (pytest.approx(1), [])
    assert "Was it replaced?" in only([board(0, 2, 96), board(7, 1, 30)]).questions[0]


@pytest.mark.parametrize(("first", "questions"), [(None, 0), (118, 1)], ids=["blurred", "good"])
def test_a_retaken_board_counts_once(first, questions):
    trend = only([board(0, 1, 100), board(7, first and 1, first), board(7, 1, 121), board(14, 1, 135)])
    assert (catch(trend), trend.series.missing, len(trend.questions)) == (([7, 14], [3, 2]), 0, questions)


def test_one_good_side_is_no_retake_of_the_other():
    sides = [board(0, 1, 50), board(0, 1, 50), board(7, None), board(7, 1, 60), board(14, 1, 64), board(14, 1, 64)]
    assert catch(only(sides)) == ([14], [2])


@pytest.mark.parametrize("slip", ["", "Eats", "E"])
def test_a_boards_name_left_out_or_mistyped_loses_no_day(slip):
    names = zip(("East", slip, "East"), ("West",) * 3, strict=True)
    trend = only([board(7 * week, 1, 100 + 14 * week, name) for week, both in enumerate(names) for name in both])
    assert (catch(trend), [point.mean.units for point in trend.points]) == (([7, 14], [2, 2]), [2, 2])
    assert ["Is it board East?" in question for question in trend.questions] == [True]


def test_a_board_that_nothing_explains_is_asked_about():
    trend = only([board(0, 1, 9), board(7, 1, 16), board(7, 1, 90, "B")], events=[event(1, "new board", "C")])
    assert catch(trend) == ([7], [1])
    assert ("board B is new" in trend.questions[0], "Board C went up" in trend.questions[1]) == (True, True)


def test_real_photos_of_a_filling_board_reach_the_chart(cli, shared):
    """Each week shows more of one real board, and the last only more of the table: a change by noise alone."""
    photos = json.loads((shared / "data/traps/test/annotations.json").read_text())
    fullest = np.bincount([box["image_id"] for box in photos["annotations"]]).argmax()
    name = next(photo["file_name"] for photo in photos["images"] if photo["id"] == fullest)
    pixels = np.array(Image.open(shared / "data/traps/test" / name).convert("RGB"))
    Path("north").mkdir()
    for week, shown in enumerate((0.55, 0.85, 1)):
        photo, exif = pixels.copy(), Image.Exif()
        photo[round(shown * len(photo)) :] = np.median(pixels, axis=(0, 1))
        exif.get_ifd(0x8769)[0x9003] = f"{on(7 * week):%Y:%m:%d} 09:00:00"
        Image.fromarray(photo).save(f"north/{week}.jpg", exif=exif, quality=92)
    assert cli("count", "north", "--out", "out").status == 0
    (found,) = json.loads(cli("trend", "out/counts.csv", "--kind", "board", "--json", "--out", "page").stdout)["places"]
    caught = [visit["insects_per_day"] for visit in found["visits"][1:]]
    assert (found["questions"], caught[0] > 5, 0 <= caught[1] < 2) == ([], True, True)
    assert all(f"<title>{on(day)}:" in Path("page/report.html").read_text("utf-8") for day in (7, 14))


@pytest.mark.parametrize(("count", "then"), [(0, "wait"), (90, "treat")])
def test_old_advice_lapses(count, then):
    assert only(leaves(0, [count] * 20), today=7).decision.action == then
    trend = only(leaves(0, [count] * 20), today=217)
    assert (trend.decision.action, trend.age_days, "217 days old" in trend.decision.advice) == (
        "count again",
        217,
        True,
    )
    assert f"the answer was {then}" in trend.decision.reason


def test_the_command_advises_for_today_unless_asked(cli):
    Path("sheet.csv").write_text(
        "date,place,kind,count\n" + "2020-06-01,A,leaf,0\n" * 20 + "2020-06-08,A,leaf,90\n" * 20
    )

    def action(*options):
        done = cli("trend", "sheet.csv", "--threshold", 10, "--json", *options)
        return json.loads(done.stdout)["places"][0]["decision"]["action"]

    assert [action(), action("--as-of", "last"), action("--as-of", "2020-06-02")] == ["count again", "treat", "wait"]
    assert action("--as-of", "last", "--per", "plant") == "set a threshold"
    assert "like 2026-06-30" in cli("trend", "sheet.csv", "--as-of", "June").stderr
    assert "nothing had been counted" in cli("trend", "sheet.csv", "--as-of", "2019-01-01").stderr


def test_an_event_in_the_future_is_questioned_and_hides_nothing():
    trend = only(leaves(0, [90] * 20), events=[event(30, "spray")])
    assert (trend.decision.action, "has not come yet" in trend.questions[0]) == ("treat", True)


@pytest.mark.parametrize("odd", [date(2000, 1, 1), date(2025, 1, 1), date(2014, 3, 9), date(2062, 6, 1)])
def test_no_wait_rests_on_photos_with_an_odd_date(odd):
    trend = only(leaves(0, [2] * 20) + leaves((odd - JUNE).days, [120] * 20), "sorghum", today=0)
    assert (trend.decision.action, trend.growth, trend.summary()["aphid_days"]) == ("check first", None, 0)
    assert re.search(f"20 leaves of .* {odd.year}", trend.questions[0])


def test_last_season_is_not_odd_and_a_place_may_have_no_right_date():
    trend = only(leaves(-300, [120] * 20) + leaves(0, [2] * 20), "sorghum")
    assert (trend.decision.action, trend.questions) == ("wait", [])
    assert only(leaves(9, [2] * 20), today=0).summary()["decision"]["action"] == "check first"


def test_no_wait_rests_on_what_is_missing():
    assert only(leaves(0, [2] * 12 + [None] * 30), "sorghum").decision.action == "check first"
    assert only(leaves(0, [2] * 20 + [None] * 2), "sorghum").decision.action == "wait"
    assert only(leaves(0, [1] * 30, kind="stem"), "cereal-uk-early").decision.action == "check first"


def test_a_threshold_keeps_its_unit():
    found = every(leaves(0, [0] * 30) + leaves(7, [30] * 90, kind="plant"), 5)
    assert [(each.threshold, each.decision.action) for each in found] == [(5, "wait"), (None, "set a threshold")]


@pytest.mark.parametrize("day", [0, 1, 7])
@pytest.mark.parametrize("slip", [{"treatment": "soap"}, {"place": "Nroth"}, {"kind": "plant"}, {"kind": ""}])
def test_one_leaf_tagged_differently_makes_no_second_place(slip, day):
    records = leaves(0, [90] * 20) + leaves(7, [0] * 20) + leaves(day, [1], **slip)
    trend = only(records)
    assert (trend.series.place, trend.decision.action, len(trend.points)) == ("North", "wait", 2)
    assert len(trend.questions) == 1


def test_places_that_are_only_alike_stay_apart():
    pairs = ("House 1", "House 2"), ("House A", "House B"), ("East", "West"), ("North", "South"), ("1-12", "11-2")
    assert not any(is_alike(*pair) for pair in pairs)
    assert all(is_alike("North house", other) for other in ("Nort house", "north-house", "North hoose", "North houses"))
    found = every(
        leaves(0, [0] * 20) + leaves(7, [0] * 20) + leaves(14, [0] * 20) + leaves(21, [90] * 20, place="Nort")
    )
    assert ["same place" in trend.questions[0] for trend in found] == [True, True]


def test_a_mistyped_arm_joins_its_own():
    records = [leaf for arm in ("control", "soap") for day in (0, 7) for leaf in leaves(day, [5] * 9, treatment=arm)]
    found = every(records + leaves(7, [5], treatment="saop"))
    assert [(each.series.arm, len(each.series.visits[-1].units)) for each in found] == [("control", 9), ("soap", 10)]


@pytest.mark.parametrize("count", [5, 200])
def test_after_a_spray_on_the_day_of_the_count_one_waits_to_count_again(count):
    decision = only(leaves(0, [90] * count), events=[event(0, "spray")]).decision
    assert (decision.action, "on 4 June" in decision.next_step) == ("count again", True)


def test_urgency_follows_the_answer_and_then_the_level():
    found = every([leaf for count in (90, 0, 10, 200, 1) for leaf in leaves(0, [count] * 30, place=str(count))])
    assert [each.series.place for each in sorted(found, key=lambda each: -each.urgency)] == [
        "200",
        "90",
        "10",
        "1",
        "0",
    ]


@pytest.mark.parametrize(("side", "right", "wrong"), [(1, "treat", "wait"), (-1, "wait", "treat")])
def test_simulated_seasons(side, right, wrong):
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/advice.py"))
    answers = [
        outcome.last
        for seed, counting in enumerate(benchmark["COUNTINGS"].values())
        for name in ("potato", "sorghum", "cereal-uk-early")
        for outcome in benchmark["simulate"](read_rules()[name], side, counting, 20, seed)
    ]
    assert answers.count(wrong) < 0.05 * len(answers)
    assert answers.count(right) > 0.85 * len(answers)
