"""Tracks as receivers and loggers write them."""

import operator
from datetime import UTC, datetime
from functools import reduce

import numpy as np
import pytest

from greenfly.errors import GreenflyError
from greenfly.field.maps.jumps import find_jumps
from greenfly.field.maps.track_files import read_track

START = datetime(2026, 6, 4, 7, 12, tzinfo=UTC).timestamp()


@pytest.fixture
def read(tmp_path):
    def read(lines, name="track.txt"):
        (tmp_path / name).write_text("\n".join(lines), "utf-8")
        return read_track(tmp_path / name, None)

    return read


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,lat,N/S,lon,E/W", "2026-06-04T07:12:0{}Z,33.5,South,4.21,West"),
        ("time,lat,lon,lat_dir,lon_dir", "2026-06-04T07:12:0{}Z,33.5,4.21,s,w"),
        ("time,lat,,lon,", "2026-06-04T07:12:0{}Z,33.5,S,4.21,W"),
        ("time,lat,lat_ns,lon,lon_ew", "2026-06-04T07:12:0{}Z,3330.000,S,00412.600,W"),
        ("time,Latitude (°S),Longitude (°W)", "2026-06-04T07:12:0{}Z,33.5,4.21"),
        ("time,lat,lon,heading", "2026-06-04T07:12:0{}Z,S 33.5,4.21° W,E"),
        ("time;lat;lon", "2026-06-04T07:12:0{}Z;33°30'S;4°12'36\"W"),
        ("time,lat,lon", "2026-06-04T04:12:0{}\u221203:00,\u221233.500,\u22124.210"),
        ("UTC date,UTC time,lat,lon", "2026/06/04,07:12:0{},-33.5,-4.21"),
        ("timestamp_ms,gps_lat,gps_lon", "178055712{}000,-33.5,-4.21"),
        ("%time,field.latitude,field.longitude", "178055712{}000000000,-33.5,-4.21"),
    ],
)
def test_a_tables_spellings_give_one_track(read, header, row):
    track = read([header, row.format(0), row.format(1)])
    assert np.column_stack([track.times - START, track.lats, track.lons]) == pytest.approx(
        np.array([[0, -33.5, -4.21], [1, -33.5, -4.21]])
    )


def test_a_hemisphere_that_could_be_either_is_refused(read):
    with pytest.raises(GreenflyError, match="line 2: 'O' is neither east nor west"):
        read(["time,lat,lon,E/W", "1780557120,52,4,O", "1780557121,52,4,O"])


def test_empty_damaged_and_stray_points_are_left_out(read):
    points = [f'<trkpt lat="{52 + n / 5e4}" lon="-4"><time>2026-06-04T07:12:{n:02}Z</time></trkpt>' for n in range(20)]
    points[3] = '<trkpt lat="" lon=""><time>2026-06-04T07:12:03Z</time></trkpt>'
    points[5] = '<trkpt lat="52.0001" lon="-4"><time>2026-06-</time></trkpt>'
    points[9] = '<trkpt lat="52.003" lon="-4"><time>2026-06-04T07:12:09Z</time></trkpt>'
    track = read(["<gpx><trk><trkseg>", *points, "</trkseg></trk></gpx>"])
    lats, _, causes = track.positions(START + np.arange(20.0), 10, (0, 0))
    assert (lats, set(causes)) == (pytest.approx(52 + np.arange(20) / 5e4, abs=1e-8), {""})
    assert ("point 6" in track.notes[0], "jump" in track.notes[1]) == (True, True)


def test_nmea_runs_past_midnight_without_its_bad_sentences(read):
    def checked(body):
        return f"${body}*{reduce(operator.xor, body.encode()):02X}"

    place = "3330.0000,S,00412.6000,W"
    lines = [
        checked(f"GPGGA,235958.50,{place},1,08,0.9,5.4,M,46.9,M,,"),
        checked(f"GNRMC,235959.00,A,{place},0.0,0.0,030626,,,A"),
        "\x02\x7f" + checked(f"GNGGA,000000.00,{place},4,08,0.9,5.4,M,46.9,M,,"),
        checked(f"GNGGA,000001.00,{place},0,00,,,M,,M,,"),
        checked(f"GNRMC,000002.00,V,{place},,,060180,,,N"),
        checked(f"GNRMC,000003.00,A,{place},0.0,0.0,040626,,,A").replace("600", "601"),
        f"$GNRMC,000004.00,A,{place[:-5]}",
    ]
    track = read(lines)
    assert (track.times - datetime(2026, 6, 4, tzinfo=UTC).timestamp()).tolist() == [-1.5, -1, 0]
    assert (track.lats, track.lons) == (pytest.approx([-33.5] * 3), pytest.approx([-4.21] * 3))
    with pytest.raises(GreenflyError, match="RMC or ZDA"):
        read(lines[:1])


@pytest.mark.parametrize(("speed", "rate", "repeats"), [(0, 1, 1), (1, 1, 1), (8, 10, 1), (8, 10, 10), (15, 0.2, 1)])
def test_strays_go_and_honest_driving_stays(speed, rate, repeats):
    rng = np.random.default_rng(0)
    times = np.arange(600) / rate
    times[300:] += 500
    # Rows with sharp turns, and a halt.
    steps = np.where(np.arange(600) // 70 % 2, -1, 1) * (np.arange(600) // 50 != 4) * speed / rate
    places = np.column_stack([steps.cumsum(), np.zeros(600)]) + rng.normal(0, 0.2, (600, 2))
    places = places[::repeats].repeat(repeats, axis=0)
    assert find_jumps(times, places)[0].all()
    strays = [0, 40, 120, 121, 122, 300, 400, 402, 599]
    places[strays, 1] += 30 + 60 * speed
    kept, shifts = find_jumps(times, places)
    assert (np.flatnonzero(~kept).tolist(), shifts.any()) == (strays, False)


def test_nothing_is_placed_across_a_jump_that_lasts(read):
    track = read(["time,lat,lon", *(f"{START + n},{52 + 0.003 * (n >= 100)},4" for n in range(200))])
    causes = track.positions(START + np.array([50, 99.5, 150]), 10, (0, 0))[2]
    assert (causes.tolist(), "stays away" in track.notes[0]) == (["", "in a gap of the track", ""], True)
