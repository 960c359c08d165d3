import json
import math
from pathlib import Path

import pytest
from PIL import Image

from greenfly.images.sample import SAMPLE_PATH
from greenfly.monitor.rules import read_rules


@pytest.fixture
def trend(cli):
    """The record for a sheet's lines, or the error."""

    def run(lines, *options):
        Path("sheet.csv").write_text("\n".join(lines) if isinstance(lines, list) else lines, "utf-8")
        done = cli("trend", "sheet.csv", "--json", "--as-of", "last", *options)
        return json.loads(done.stdout) if done.status == 0 else done.stderr

    return run


@pytest.fixture
def place(trend):
    return lambda *given: trend(*given)["places"][0]


def leaves(day, mean, count=40, more=""):
    return [f"2026-06-{day:02},A,{mean + (-1) ** index},leaf{more}" for index in range(count)]


HEAD = "date,place,count,kind"


def test_a_typed_sheet(place):
    found = place(["date,place,count", "2026-06-01,A,10", "2026-06-04,A,30", "2026-06-08,A,50"])
    assert (found["aphid_days"], found["mean"], found["interval"], found["direction"]) == (
        220,
        50,
        None,
        "maybe rising",
    )
    assert "A photo is not a leaf" in found["decision"]["reason"]


@pytest.mark.parametrize(
    "text",
    [
        "Aphids\n\n DATE ;Place;Count;Note\n13.06.2026;North;1 200,5\n;;\n20.06.2026;north ;NA\n2.7.2026;NORTH;30",
        "\ufeffcount\tplace\tdate\r\n1,200.5\tNorth\t6/13/2026 2:30pm\r\n\tNorth\t6/20/2026\r\n30\tNorth\t7/2/2026\r\n",
        'date,place,aphids\n"Saturday, June 13th, 2026",North,1200.5\n20-Jun-26,North,-\n20260702,North,3e1',
        "date,place,count\n46186,North,1200.5\n2026/6/20,North,n/a\n2026-07-02T23:30:00-07:00,North,30.0",
    ],
)
def test_sheets_as_people_save_them(place, text):
    found = place(text)
    assert (found["place"], found["missing"]) == ("North", 1)
    assert [(visit["date"], visit["mean"]) for visit in found["visits"]] == [("2026-06-13", 1200.5), ("2026-07-02", 30)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("03/04/2026,A,1", "line 2: 03/04/2026 could be 4 March 2026 or 3 April 2026"),
        ("13/04/26,A,1", "could be 26 April 2013 or 13 April 2026"),
        ("13/04/2026,A,1\n04/14/2026,A,1", "line 3: '04/14/2026' has its day and month in another order"),
        ("2026-02-30,A,1", "is not a date"),
        ("2026-06-01,A,1.200", "could be 1.2 or 1200"),
        ("2026-06-01,A,many", "'many' is not a number"),
        ("2026-06-01,A,-1", "cannot be -1"),
        ("2026-06-01,,1", "names no place"),
        ("2026-06-01,A,1\n,Total,1", "line 3 has no date"),
        ("2026-06-01,A,1,twig", "'twig' is not known"),
        ("", "no counts"),
    ],
)
def test_what_cannot_be_read_for_sure_is_named(trend, rows, message):
    error = trend([HEAD, rows])
    assert error.startswith("greenfly: sheet.csv: ")
    assert message in error


def test_the_order_of_dates_can_be_given(place):
    assert place([HEAD, "03/04/2026,A,1"], "--dates", "mdy")["date"] == "2026-03-04"


def test_counts_csv_with_a_poor_and_an_undated_photo(cli):
    Path("north").mkdir()
    for name, day, shade in (("a", 1, 1), ("b", 1, 0), ("c", 8, 1), ("d", None, 1)):
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = f"2026:06:{day:02} 09:00:00" if day else ""
        Image.open(SAMPLE_PATH).point(lambda value, shade=shade: value * shade).save(f"north/{name}.jpg", exif=exif)
    count = json.loads(cli("count", "north", "--out", "out", "--json").stdout.splitlines()[0])["counts"]["aphid"]
    record = json.loads(cli("trend", "out/counts.csv", "--json").stdout)
    (found,) = record["places"]
    assert (found["place"], found["missing"], found["growth_rate"]) == ("north", 1, 0)
    assert [visit["mean"] for visit in found["visits"]] == [count, count]
    assert "lack of a date: 1" in record["notes"][0]
    assert "no column `count` or `thrips`" in cli("trend", "out/counts.csv", "--label", "thrips").stderr


def test_photos_of_a_unit_are_added_and_corrections_win(place):
    rows = ["a,3,,ok", "a,4,,ok", "b,50,9,ok", "c,1,,ok", "c,0,,blurred", "d,0,2,too dark", "e,0,,"]
    found = place(["date,place,kind,unit,count,corrected,quality", *(f"2026-06-01,A,leaf,{row}" for row in rows)])
    assert (found["mean"], found["visits"][0]["units"], found["missing"]) == ((7 + 9 + 2 + 0) / 4, 4, 1)


@pytest.mark.parametrize(
    ("column", "before", "after", "extra", "cause"),
    [
        ("model", "old", "new", [], "another model"),
        ("treatment", "", "soap", [], "new treatment"),
        ("event", "", "", ["2026-06-08,A,,,spray"], "spray"),
    ],
)
def test_growth_restarts(place, column, before, after, extra, cause):
    days = {1: (50, before), 8: (400, before), 10: (5, after), 17: (10, after)}
    found = place(
        [f"{HEAD},{column}", *(f"2026-06-{day:02},A,{n},leaf,{tag}" for day, (n, tag) in days.items()), *extra]
    )
    assert (found["doubling_days"], found["growth_since"]) == (pytest.approx(7), "2026-06-10")
    assert cause in found["notes"][0]


def test_a_board_gives_new_catch(place):
    rows = ["01,,,new board", "03,6,10,", "06,21,40,", "06,,,new board", "08,4,30,", "10,1,5,", "11,4,9,"]
    lines = ["date,count,insects,event,place,kind", *(f"2026-06-{row},A,board" for row in rows)]
    found = place(lines, "--rule", "sorghum")
    assert [visit["catch_per_day"] for visit in found["visits"]] == [3, 5, 2, None, 3]
    assert [visit["insects_per_day"] for visit in found["visits"]] == [5, 10, 15, None, 4]
    assert found["visits"][0]["catch_per_day_per_100_cm2"] == 2
    assert place(lines, "--board-size", "25x10")["visits"][0]["catch_per_day_per_100_cm2"] == 1.2
    assert "fell from 30 to 5 insects" in found["questions"][0]
    assert (found["growth_since"], found["threshold"], found["decision"]["action"]) == (
        "2026-06-03",
        None,
        "sample more",
    )


def test_no_catch_is_worked_out_across_a_spray_and_the_models_split_is_doubted(place):
    rows = ["01,A,1,board,m,", "05,A,9,board,m,", "07,A,,,,spray", "09,A,20,board,m,", "10,A,21,board,m,"]
    found = place([f"{HEAD},model,event", *(f"2026-06-{row}" for row in rows)])
    assert [visit["catch_per_day"] for visit in found["visits"]] == [None, 2, None, 1]
    assert any("unproven" in note for note in found["notes"])


@pytest.mark.parametrize(
    ("lines", "rule", "action", "why"),
    [
        (leaves(1, 90), "sorghum", "treat", "reaches the threshold of 40 aphids a leaf"),
        (leaves(1, 5), "sorghum", "wait", "below"),
        (leaves(1, 40, 12), "sorghum", "sample more", "more leaves by 3 June"),
        (leaves(1, 900, 2), "sorghum", "sample more", "that is enough to treat"),
        (leaves(1, 900), "soybean", "set a threshold", "whole plants"),
        (leaves(1, 90, more=",yes"), "sorghum", "sample more", "picked"),
        (leaves(1, 900, more=",yes") + leaves(1, 5), "sorghum", "wait", "on 40 leaves"),
        (leaves(1, 60, 20) + leaves(1, 2, 20), "sorghum-tally", "treat", "20 in 40"),
        ([*leaves(1, 90), "2026-06-01,A,,,,spray"], "sorghum", "count again", "since the spray"),
        ([*leaves(9, 90), "2026-06-01,A,,,,spray"], "sorghum", "check first", "mummies"),
        ([*leaves(9, 90), "2026-03-01,A,,,,biocontrol"], "sorghum", "check first", "mummies"),
        ([*leaves(9, 90), "2026-06-01,A,,,,spray", "2026-06-09,A,,,,mummy check"], "sorghum", "treat", "reaches"),
        (leaves(1, 90, more=",,,a") + leaves(1, 90, more=",,,b"), "sorghum", "sample more", "Two models"),
        (leaves(1, 1, 100, more=",,,a"), "potato-leafroll", "check first", "model's own error"),
    ],
)
def test_decisions(place, lines, rule, action, why):
    decision = place([f"{HEAD},picked,event,model", *lines], "--rule", rule)["decision"]
    assert (decision["action"], why in decision["reason"]) == (action, True), decision
    assert decision["source"] == read_rules()[rule].source


def test_the_soybean_rule_needs_a_rise(place):
    def action(*lines):
        rows = [line.replace("leaf", "plant") for own in lines for line in own]
        return place([HEAD, *rows], "--rule", "soybean")["decision"]["action"]

    assert action(leaves(8, 600)) == "count again"
    assert action(leaves(1, 900), leaves(8, 600)) == "wait"
    assert action(leaves(1, 300), leaves(8, 600)) == "treat"


def test_pepper_asks_for_a_threshold(trend, place):
    lines = [HEAD, *leaves(1, 5), *leaves(8, 10)]
    assert place(lines)["decision"]["action"] == "set a threshold"
    assert "No threshold for pepper" in trend(lines, "--rule", "pepper")
    assert place(lines)["precision"]["units_needed"] == 35
    assert place(lines, "--threshold", 40)["days_to_threshold"] == pytest.approx(14)
    assert "threshold cannot be used" in trend(lines, "--threshold", math.nan)
    Path("own.toml").write_text('[pepper]\nunit = "leaf"\nmean = 3\nsource = "Our adviser"')
    assert place(lines, "--rule", "pepper", "--rules", "own.toml")["decision"]["source"] == "Our adviser"
    Path("own.toml").write_text('[pepper]\nunit = "leaf"\nmeen = 3\nsource = ""')
    assert "own.toml: its rules cannot be read" in trend(lines, "--rule", "pepper", "--rules", "own.toml")


def test_a_trial(trend):
    plots = {("T", "soap"): (100, 20), ("C", "Control"): (80, 120)}
    rows = [
        f"2026-06-0{day},{name}{plot},{mean + 4 * plot},leaf,{arm}"
        for (name, arm), means in plots.items()
        for day, mean in zip((1, 8), means, strict=True)
        for plot in (-1, 0, 1)
    ]
    (trial,) = trend([f"{HEAD},treatment", *rows])["efficacy"]
    assert (trial["henderson_tilton"]["value"], trial["abbott"]["value"]) == pytest.approx((13 / 15, 5 / 6))
    low, high = trial["henderson_tilton"]["interval"]
    assert 0.7 < low < 13 / 15 < high < 0.95


@pytest.mark.parametrize(
    "log",
    [
        "time,temperature,humidity\n2026-06-13 00:00,14,50\n2026-06-13 12:00,24.000,70",
        'Logger 7\n#,"Date Time, GMT-04:00","Temp, °F",RH %,Dew Point (°F)\n1,06/13/2026 12:00:00 AM,57.2,50,1\n'
        "2,06/13/2026 12:00:00 PM,75.2,70,1",
        "time,temp,rh\n,deg F,%\n2026-06-13 00:00,57.2,50\n2026-06-13 12:00,75.2,70",
        "Time;Date;Temp. [°C];rH\n12:00;13.06.2026;24,0 °C;70 %\n00:00;13.06.2026;14,0;50",
    ],
)
def test_loggers(trend, log):
    Path("log.csv").write_text(log, "utf-8")
    climate = trend([HEAD, "2026-06-13,A,1"], "--logger", "log.csv")["climate"]
    assert (climate["degree_days"], climate["days"][0]["humidity"]) == pytest.approx((15, 60))


def test_fahrenheit_without_a_name_is_refused(trend):
    Path("log.csv").write_text("time,temp\n2026-06-13 00:00,75")
    assert "reaches 75, and names no degrees" in trend([HEAD, "2026-06-13,A,1"], "--logger", "log.csv")


def test_the_report_keeps_names_as_text_and_others_files_whole(cli):
    Path("sheet.csv").write_text("date,place,count\n2026-06-01,=<script>,1\n2026-06-03,=<script>,4")
    assert "=<script>" in cli("trend", "sheet.csv", "--out", "out").stdout
    assert cli("trend", "sheet.csv", "--out", "out").status == 0
    page = Path("out/report.html").read_text("utf-8")
    assert ("<script>" in page, "<svg" in page) == (False, True)
    assert "\n'=<script>," in Path("out/trends.csv").read_text("utf-8")
    Path("trends.csv").write_text("mine")
    assert "leaves it alone" in cli("trend", "sheet.csv", "--out", ".").stderr


def test_a_catch_that_ends_is_not_rising(place):
    found = place([HEAD, "2026-06-01,A,0,board", "2026-06-08,A,2,board", "2026-06-15,A,2,board"])
    assert found["growth_rate"] == pytest.approx(math.log(0.5 / 2) / 7)
    few_clean = ["2026-06-01,A,1,leaf", *["2026-06-01,A,0,leaf"] * 39, *["2026-06-08,A,0,leaf"] * 10]
    assert place([HEAD, *few_clean])["growth_rate"] < 0


@pytest.mark.parametrize(("mean", "action"), [(38, "wait"), (40, "treat")])
def test_a_full_sample_is_judged_by_the_threshold_itself(place, mean, action):
    assert place([HEAD, *leaves(1, mean, 200)], "--rule", "sorghum")["decision"]["action"] == action


def test_a_threshold_of_ones_own_is_for_one_kind_of_unit(trend):
    plants = [line.replace("leaf", "plant") for line in leaves(1, 30, 20)]
    found = trend([HEAD, *leaves(1, 2), *plants], "--threshold", 5)["places"]
    assert [each["decision"]["action"] for each in found] == ["wait", "set a threshold"]


def test_picked_units_forecast_nothing(place):
    lines = [f"{HEAD},picked", *leaves(1, 2), *leaves(8, 4), *leaves(9, 90, more=",yes")]
    assert place(lines, "--rule", "sorghum")["days_to_threshold"] is None


@pytest.mark.parametrize("tags", [("none", "soap", "soap"), ("soap", "", ""), ("", "soap", "")])
def test_a_trial_whose_plot_is_not_always_named_for_its_treatment(trend, tags):
    rows = [f"2026-06-0{day},T,{n},leaf,{tag}" for day, n, tag in zip((1, 4, 8), (100, 20, 10), tags, strict=True)]
    rows += [f"2026-06-0{day},C,100,leaf,control" for day in (1, 4, 8)]
    found = trend([f"{HEAD},treatment", *rows])["efficacy"]
    assert [each["henderson_tilton"]["value"] for each in found] == pytest.approx([0.8, 0.9])


def test_leaves_are_not_added_up_because_their_unit_is_called_leaf(trend):
    assert "Call it `kind`" in trend(["date,place,count,unit", *leaves(1, 2)], "--kind", "leaf")


def test_an_event_at_a_place_without_counts_is_noted(trend):
    assert "Nroth" in trend([f"{HEAD},event", "2026-06-01,North,1", "2026-06-02,Nroth,,,spray"])["notes"][0]


def test_senseless_values_get_a_message(trend):
    assert "cannot be 1e-09" in trend([HEAD, "2026-06-01,A,1e-9", "2026-06-01,A,0"])
    Path("own.toml").write_text('[own]\nunit = "leaf"\nmean = 3\nsource = "Us"\nstage = 61')
    assert "`stage` in quotes" in trend([HEAD, *leaves(1, 2)], "--rule", "own", "--rules", "own.toml")


def test_readings_of_one_moment_are_averaged_and_none_is_refused(trend):
    Path("log.csv").write_text("date,hour,temp\n2026-06-13,0,14\n2026-06-13,12,24\n2026-06-14,0,14\n2026-06-14,12,24")
    assert trend([HEAD, "2026-06-13,A,1"], "--logger", "log.csv")["climate"]["degree_days"] == pytest.approx(30)
    Path("log.csv").write_text("date,temp\n2026-06-13,\n2026-06-14,NA")
    assert "no readings" in trend([HEAD, "2026-06-13,A,1"], "--logger", "log.csv")


def test_a_last_visit_without_a_usable_count_decides_nothing(place):
    assert (
        "No count of 9 June 2026"
        in place([HEAD, *leaves(1, 5), "2026-06-09,A,,leaf"], "--rule", "sorghum")["decision"]["reason"]
    )


def test_a_spray_leaves_the_control_beside_it_alone(trend):
    rows = [f"2026-06-0{day},A,{day},leaf,{arm}," for day in (1, 8) for arm in ("control", "soap")]
    control, soap = trend([f"{HEAD},treatment,event", *rows, "2026-06-02,A,,,,spray"])["places"]
    assert (control["restarts"], len(soap["restarts"])) == ([], 1)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ('mean = 5\nmust_rise = "no"', "`must_rise` should be a valid boolean, not 'no'"),
        ('mean = "5"', "`mean` should be a valid number, not '5'"),
        ("mean = true", "`mean` should be a valid number, not True"),
        ("mean = nan", "`mean` should be a finite number"),
        ("mean = 5\nover = nan", "`over` should be"),
        ("share = nan", "`share` should be"),
        ("share = 20", "`share` should be less than 1, not 20"),
        ("mean = 5\nshare = 0.2", "it needs either `mean` or `share`"),
        ("meen = 5", "`meen` is not a known key"),
    ],
)
def test_a_wrong_value_in_a_rule_is_named(trend, entry, cause):
    Path("own.toml").write_text(f'[pepper]\nunit = "leaf"\nsource = "Us"\n{entry}')
    error = trend([HEAD, *leaves(1, 60)], "--rule", "pepper", "--rules", "own.toml")
    assert f"own.toml: its rules cannot be read ([pepper]: {cause}" in error


def test_a_rules_unit_may_have_capitals(place):
    Path("own.toml").write_text('[pepper]\nunit = "Leaf"\nmean = 5\nsource = "Us"\nmust_rise = false')
    found = place([HEAD, *leaves(1, 65), *leaves(8, 60)], "--rule", "pepper", "--rules", "own.toml")
    assert (found["decision"]["action"], found["threshold"]) == ("treat", 5)


def test_the_table_shows_names_as_typed_and_cuts_nothing_short(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    name = "[bold]North[/] :bug: [/x] house"
    Path("sheet.csv").write_text(f"date,place,count\n2026-06-01,{name},1234")
    heading, _, row, *_ = cli("trend", "sheet.csv").stdout.splitlines()
    assert heading.rstrip().endswith("Decision")
    assert row.startswith(name)
    assert "1,234.0" in row


def test_a_boards_chart_shows_its_catch_and_all_insects(cli):
    rows = ["01,A,0,0", "03,A,6,10", "06,A,21,40", "06,Read once,3,3"]
    Path("sheet.csv").write_text("\n".join(["date,place,count,insects", *(f"2026-06-{row}" for row in rows)]))
    assert cli("trend", "sheet.csv", "--kind", "board", "--out", "out").status == 0
    page = Path("out/report.html").read_text("utf-8")
    assert page.partition("The details")[2].count("<svg") == 1
    assert "(dashed: all insects)" in page
    assert "<title>2026-06-06: 5.0</title>" in page
