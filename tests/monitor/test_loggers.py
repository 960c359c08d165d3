import re
from datetime import date, datetime, timedelta

import pytest

from greenfly.errors import GreenflyError
from greenfly.monitor.climate import climate_days
from greenfly.monitor.logger_file import read_logger


@pytest.fixture
def read(tmp_path):
    """Two days of hourly rows, with other cells in the `odd` hours."""

    def run(header, cells, odd=None, **options):
        rows = (f"{datetime(2026, 4, 13) + timedelta(hours=n)},{(odd or {}).get(n, cells)}" for n in range(48))
        (tmp_path / "log.csv").write_text("\n".join([f"time,{header}", *rows]), "utf-8")
        log = read_logger(tmp_path / "log.csv", **options)
        return climate_days(log.readings), log.notes

    return run


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Temperature (*F) c:1,RH (%) c:2", "50.0,60"),
        ('"Temp, °F (LGR S/N: 1000001, LBL: House C)"', "50"),
        ('"Temp, °C (LBL: House F)"', "10"),
        *((name, "50") for name in ("TempF", "Temperature(℉)", "temp_f", "Temp [F]", "air temp degF", "Temp ºF")),
        ("Temp house F", "10"),
        ("temperature,unit", "50,°F"),
        ("temperature,temperature unit", "50,F"),
        ("temperature", "50 °F"),
        ("Temp °F,Temp °C", "50,10"),
        ("Min temp,Max temp,Mean temp", "2,30,10"),
        ("Temp Out,Hi Temp,Low Temp", "10,30,2"),
        ("tmin,tmax", "6,14"),
        ("Min Temp (F),Max Temp (F)", "41,59"),
        ("Soil temp,Air temp", "18,10"),
    ],
)
def test_ten_degrees_however_they_are_written(read, header, cells):
    days, notes = read(header, cells)
    assert (sum(day.degree_days for day in days), notes) == (pytest.approx(12), [])


def test_hot_degrees_without_a_name_are_asked_about(read):
    with pytest.raises(GreenflyError, match=r"log\.csv: .* names no degrees"):
        read("temp", "50")
    assert read("temp", "50", degrees="f")[0][0].temperature == pytest.approx(10)
    assert read("temp", "42", degrees="c")[0][0].temperature == 42


@pytest.mark.parametrize(
    "cells", ["-999,-888.88,-9999", "85,0,0", "6553.5,255,65535", "45,8,4000", "E01,-99,9999", "-127,999.9,-1"]
)
def test_failed_readings_are_left_out_and_named(read, cells):
    days, notes = read("temperature,humidity,co2", "10.0,60,400", {3: cells, 30: "Error,---,"})
    assert [(day.temperature, day.humidity, day.co2, day.degree_days) for day in days] == [
        pytest.approx((10, 60, 400, 6))
    ] * 2
    assert [bool(re.search("failed: 1 .* on line 5", note)) for note in notes] == [True] * 3


def test_a_real_change_is_no_glitch(read):
    days, notes = read("temperature,rh", "10,0.6", dict.fromkeys(range(12, 24), "30,0.6"))
    assert (days[0].day, days[0].temperature, days[0].humidity, notes) == (date(2026, 4, 13), 20, 60, [])


@pytest.mark.parametrize(("header", "cause"), [("temp 1,temp 2", "Keep one"), ("max temp,rh", "only an extreme")])
def test_unclear_columns_are_named(read, header, cause):
    with pytest.raises(GreenflyError, match=cause):
        read(header, "10,20")
