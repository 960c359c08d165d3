"""Positions are checked with pyproj, and files are read back with GDAL and the isoxml package."""

import json
import re
from pathlib import Path

import av
import numpy as np
import pyogrio.raw
import pytest
import shapefile
import shapely
from isoxml.converter.np_grid import to_numpy_array
from isoxml.models.ddi_entities import DDEntity
from isoxml.util.isoxml_io import isoxml_from_path
from PIL import Image
from pyproj import Geod

from greenfly.field.maps.positions import Plane
from greenfly.images.sample import SAMPLE_PATH

EARTH = Geod(ellps="WGS84")
LAT, LON = -33.5, -70.75
SPOTS = [(40, 30, 12), (150, 70, 20)]
RATES = "--rate", 150, "--unscouted-rate", 0


def at(east, north):
    """Longitude and latitude."""
    east, north = np.broadcast_arrays(np.float64(east), np.float64(north))
    return EARTH.fwd(LON + 0 * east, LAT + 0 * east, np.degrees(np.arctan2(east, north)), np.hypot(east, north))[:2]


def read_back(path):
    facts, _, shapes, columns = pyogrio.raw.read(path)
    assert facts["crs"] == "EPSG:4326"
    return shapely.from_wkb(shapes), dict(zip(facts["fields"], columns, strict=True))


def hectares(shapes):
    return sum(abs(EARTH.geometry_area_perimeter(shape)[0]) for shape in shapes) / 1e4


def record(level="none", **more):
    return json.dumps({"photo": "a.jpg", "quality": "ok", "level": level, "clusters": [], "model": "m"} | more)


@pytest.fixture
def field(cli):
    """200 x 100 m, with two hot spots. The last 20 m are not scouted, and the 10 m before them only in the dark."""
    lines = []
    for east in np.arange(1.25, 180, 2.5):
        for north in np.arange(1.25, 100, 2.5):
            is_hot = any(np.hypot(east - x, north - y) < reach for x, y, reach in SPOTS)
            position = dict(zip(("lon", "lat"), at(east, north), strict=True))
            lines.append(
                record("severe" if is_hot else "mild", position=position, quality="ok" if east < 170 else "too dark")
            )
    lines += [record(position=None), record(position={"lat": 0, "lon": 0}), record(position={"lat": 33.5, "lon": LON})]
    Path("results.jsonl").write_text("\n".join(lines))
    outline = shapely.Polygon(np.column_stack(at([0, 200, 200, 0], [0, 0, 100, 100])))
    Path("field.geojson").write_text(
        json.dumps({"type": "Feature", "geometry": json.loads(shapely.to_geojson(outline))})
    )
    return outline


def test_the_zones_hold_the_hot_spots_in_every_format(cli, field):
    run = cli(
        "map", "results.jsonl", "--out", "map", "--boundary", "field.geojson", *RATES, "--product", "Soap & <oil>"
    )
    assert run.status == 0
    summary = json.loads(Path("map/summary.json").read_text())
    assert summary["unplaced"] == {"no position": 2, "outside the boundary": 1}
    east, north = np.mgrid[0.5:200, 0.5:100].reshape(2, -1)
    beyond = np.min([np.hypot(east - x, north - y) - reach for x, y, reach in SPOTS], axis=0)
    lons, lats = at(east, north)
    for name, rate in (("zones.shp", "RATE"), ("zones.geojson", "rate")):
        zones, columns = read_back(f"map/{name}")
        zones = zones[columns[rate] > 0]
        sprayed = shapely.intersects_xy(shapely.union_all(zones), lons, lats)
        assert (sprayed[beyond < 2].all(), sprayed[beyond > 15].any(), max(columns[rate])) == (True, False, 150)
        assert shapely.is_valid(zones).all()
        assert hectares(zones) == pytest.approx(summary["hectares"]["spray"], rel=0.002)
    assert summary["hectares"]["field"] == pytest.approx(hectares([field]), rel=0.001)

    cells, columns = read_back("map/grid.geojson")
    level_at = {x: columns["level"][shapely.intersects_xy(cells, *at(x, 32))].tolist() for x in (42, 92, 177, 192)}
    assert level_at == {42: ["severe"], 92: ["mild"], 177: ["unusable"], 192: ["unscouted"]}

    data, binaries = isoxml_from_path(Path("map/TASKDATA"))
    (task,) = data.tasks
    (grid,) = task.grids
    (template,) = next(
        zone for zone in task.treatment_zones if zone.code == grid.treatment_zone_code
    ).process_data_variables
    (product,) = data.products
    assert (grid.type.value, template.product_id_ref, product.designator) == ("2", product.id, "Soap & <oil>")
    rates = to_numpy_array(binaries["GRD00001"], grid, [DDEntity.from_bytes(template.process_data_ddi)], scale=False)
    rows = ((lats - float(grid.minimum_north_position)) / grid.cell_north_size).astype(int)
    columns = ((lons - float(grid.minimum_east_position)) / grid.cell_east_size).astype(int)
    assert (rates[rows, columns].ravel() == 1_500_000 * sprayed).mean() > 0.999
    page = Path("map/map.html").read_text("utf-8")
    assert ("<script" in page, "http" in page, "not known to be clean" in page) == (False, False, True)


def test_unscouted_ground_can_be_sprayed_and_a_shapefile_bounds_the_field(cli, field):
    with shapefile.Writer("field") as writer:
        writer.field("NAME")
        writer.shape(field)
        writer.record("A")
    cli(
        "map",
        "results.jsonl",
        "--out",
        "map",
        "--boundary",
        "field.shp",
        "--rate",
        150,
        "--unscouted-rate",
        80,
        "--buffer",
        0,
    )
    zones, columns = read_back("map/zones.shp")
    assert hectares(zones[columns["RATE"] == 80]) == pytest.approx(0.3, abs=0.01)
    east, north = np.random.default_rng(0).uniform((0.1, 0.1), (199.9, 99.9), (2000, 2)).T
    assert (shapely.intersects_xy(zones[:, None], *at(east, north)).sum(axis=0) == 1).all()
    assert set(zip(columns["STATUS"], columns["RATE"], strict=True)) == {
        ("spray", 150),
        ("not_needed", 0),
        ("unscouted", 80),
    }


def write_row(levels, step=5):
    """A photo in each cell of a row, and one too dark where the level is None."""
    places = [dict(zip(("lon", "lat"), at(step * index, 0), strict=True)) for index in range(len(levels))]
    rows = zip(levels, places, strict=True)
    lines = [record(level, position=place, quality="ok" if level else "too dark") for level, place in rows]
    Path("row.jsonl").write_text("\n".join(lines))


@pytest.mark.parametrize(("dark", "is_written"), [(2, True), (3, False)])
def test_much_unknown_ground_needs_a_chosen_rate(cli, dark, is_written):
    write_row(["severe"] + ["none"] * (19 - dark) + [None] * dark)
    run = cli("map", "row.jsonl", "--out", "map", "--rate", 150)
    assert [run.status == 0, Path("map/zones.shp").exists(), Path("map/TASKDATA").exists()] == [is_written] * 3
    assert ("--unscouted-rate 150" in Path("map/map.html").read_text("utf-8")) != is_written
    assert cli("map", "row.jsonl", "--out", "chosen", *RATES).status == 0
    assert Path("chosen/TASKDATA/TASKDATA.XML").exists()


def test_a_small_plot_is_in_square_metres_with_shares_that_add_up(cli):
    write_row(["severe", "none", None], step=0.2)
    cli("map", "row.jsonl", "--out", "map", "--cell", 0.2, "--buffer", 0)
    cards = re.findall(r"<b>(.*?)</b><small>(\d+)%", Path("map/map.html").read_text("utf-8"))
    assert [size for size, _ in cards] == ["0.12 m²", "0.04 m²", "0.04 m²", "0.04 m²"]
    assert sorted(int(share) for _, share in cards) == [33, 33, 34, 100]


def test_without_a_boundary_a_stray_fix_is_listed_and_without_a_rate_nothing_is_prescribed(cli, field):
    assert "--rate" in cli("map", "results.jsonl", "--out", "map").stdout
    summary = json.loads(Path("map/summary.json").read_text())
    assert (summary["unplaced"]["far from the others"], summary["hectares"]["field"]) == (
        1,
        pytest.approx(1.8, abs=0.2),
    )
    assert not Path("map/zones.shp").exists()


def test_photos_and_their_saved_results_give_one_map(cli):
    exif = Image.Exif()
    exif.get_ifd(0x8825).update({1: "S", 2: (33, 30, 0), 3: "W", 4: (70, 45, 0)})
    Path("photos").mkdir()
    Image.open(SAMPLE_PATH).save("photos/a.jpg", exif=exif, quality=95)
    Image.open(SAMPLE_PATH).save("photos/=b.jpg")
    Path("saved.jsonl").write_text(cli("count", "photos", "--out", "out", "--parquet", "--json").stdout)
    for number, source in enumerate(["photos", "saved.jsonl", "out/counts.csv", "out/counts.parquet"]):
        assert cli("map", source, "--out", number, "--rate", 1).status == 0
        (zone,), _ = read_back(f"{number}/zones.shp")
        assert zone.contains(shapely.Point(LON, LAT))
        assert Path(f"{number}/unplaced.csv").read_text("utf-8-sig").splitlines()[1:] == ["photos/=b.jpg,no position"]


@pytest.fixture
def tracks(cli):
    """East at 2 m/s from 10:00:00 UTC, with no fix between seconds 30 and 50."""
    fixes = [(f"2026-06-04T10:00:{second:02}Z", *at(2 * second, 0)) for second in (*range(31), *range(50, 60))]
    points = "".join(f'<trkpt lat="{lat}" lon="{lon}"><time>{time}</time></trkpt>' for time, lon, lat in fixes)
    Path("track.gpx").write_text(
        f'<gpx xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>{points}</trkseg></trk></gpx>'
    )
    rows = [f"{time};{lat};{lon}".replace(".", ",") for time, lon, lat in fixes]
    Path("track.csv").write_text("\n".join(["Log", "Time;Latitude (deg);Longitude", *rows, "2026-06-04T10:00:40Z;0;0"]))


@pytest.mark.parametrize("track", ["track.gpx", "track.csv"])
def test_a_track_places_records_with_its_offsets(cli, tracks, track):
    times = ["12:00:05.5", "12:00:35", "11:59:00", "12:05:00"]
    Path("a.jsonl").write_text("\n".join([*(record(taken=f"2026-06-04T{time}") for time in times), record()]))
    options = (
        "map",
        "a.jsonl",
        "--out",
        "map",
        "--track",
        track,
        "--cell",
        0.5,
        "--clock-offset",
        5,
        "--antenna-offset",
        "3,4",
    )
    assert "--timezone" in cli(*options).stderr
    assert cli(*options, "--timezone", "Europe/Amsterdam").status == 0
    (cell,), _ = read_back("map/grid.geojson")
    assert EARTH.inv(*cell.centroid.coords[0], *at(2 * 10.5 + 3, -4))[2] < 0.05
    causes = json.loads(Path("map/summary.json").read_text())["unplaced"]
    assert causes == {"in a gap of the track": 1, "outside the track's times": 2, "no time, or none that is sure": 1}


def test_a_videos_frames_need_its_start(cli, tracks):
    Path("a.jsonl").write_text(record(photo=None, source="a.mp4", frame=0, time=4.0) + '\n{"total": {}}')
    assert "--start" in cli("map", "a.jsonl", "--out", "map", "--track", "track.gpx").stderr
    cli("map", "a.jsonl", "--out", "map", "--track", "track.gpx", "--start", "2026-06-04 07:00:03-03:00")
    assert read_back("map/grid.geojson")[0][0].contains(shapely.Point(at(14, 0)))


@pytest.mark.parametrize("lat", [0.1, 52, -70])
def test_the_plane_measures_like_the_ellipsoid(lat):
    lons, lats, _ = EARTH.fwd([179.9995] * 2, [lat] * 2, [90, 0], [300, 300])
    np.testing.assert_allclose(Plane(lat, 179.9995).metres(np.array(lats), np.array(lons)), 300 * np.eye(2), atol=0.03)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"type": "LineString", "coordinates": [[0, 0], [1, 1]]}', "holds no polygon"),
        ('{"type": "Polygon", "coordinates": [[[5e5, 6e6], [5e5, 7e6], [6e5, 6e6], [5e5, 6e6]]]}', "WGS 84"),
        ('{"type": "Polygon", "coordinates": [[[-33, -70], [-34, -70], [-33, -71], [-33, -70]]]}', "longitude first"),
        ("<kml/>", "cannot be read"),
    ],
)
def test_a_bad_boundary_is_explained(cli, content, message):
    Path("a.jsonl").write_text(record(position={"lat": LAT, "lon": LON}))
    Path("field.geojson").write_text(content)
    assert message in cli("map", "a.jsonl", "--out", "map", "--boundary", "field.geojson").stderr
    assert not Path("map").exists()


def test_a_loggers_hemispheres_and_local_times_are_heeded(cli):
    rows = [f"2026-06-04 12:00:0{second},33.5,S,70.75,W" for second in (0, 9)]
    Path("track.csv").write_text("\n".join(["Time (UTC+2),Latitude,N/S,Longitude,E/W", *rows]))
    Path("a.jsonl").write_text("\n".join(record(taken="2026-06-04T10:00:05Z", model=model) for model in ("m", None)))
    options = "map", "a.jsonl", "--out", "map", "--track", "track.csv"
    assert "--timezone" in cli(*options).stderr
    assert cli(*options, "--timezone", "+02:00").status == 0
    assert read_back("map/grid.geojson")[0][0].contains(shapely.Point(LON, LAT))


def test_one_start_for_several_videos_is_pointed_out(cli, tracks):
    Path("a.jsonl").write_text("\n".join(record(photo=None, source=name, frame=0, time=4.0) for name in "ab"))
    run = cli("map", "a.jsonl", "--out", "map", "--track", "track.gpx", "--start", "2026-06-04T10:00:00Z")
    assert (run.status, "All 2 videos" in run.stdout) == (0, True)


def test_a_mistyped_quality_does_not_hide_an_infested_photo(cli):
    Path("counts.csv").write_text(f"photo,quality,level,lat,lon\na.jpg,ok.,severe,{LAT},{LON}")
    assert "line 2: 'ok.' is no quality" in cli("map", "counts.csv", "--out", "map").stderr


def test_the_page_of_a_field_with_nothing_to_spray(cli):
    Path("results.jsonl").write_text(record(position={"lat": LAT, "lon": LON}))
    assert cli("map", "results.jsonl", "--out", "map").status == 0
    assert "Metres north" in Path("map/map.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("may", "july"),
    [("2026-05-04", "2026-07-20"), ("04/05/2026 9:00", "20/07/2026 9:00"), ("46146", "46223"), ("day 0", "day 7")],
)
def test_only_the_newest_round_is_mapped(cli, may, july):
    rounds = [(may, 0, "severe"), (may, 5, "none"), (july, 0, "none")]
    rows = ["a.jpg,ok,{},{},{},{}".format(*at(east, 0), day, level) for day, east, level in rounds]
    Path("weeks.csv").write_text("\n".join(["photo,quality,lon,lat,date,level", *rows]))
    assert "out of date" in cli("map", "weeks.csv", "--out", "map").stdout
    summary = json.loads(Path("map/summary.json").read_text())
    assert (summary["cells"], summary["hectares"]["spray"]) == ({"none": 1, "unscouted": 1}, 0)
    assert summary["unplaced"] == {"from an earlier round": 2}


def test_a_round_can_be_chosen_and_another_fields_does_not_end_it(cli):
    rounds = [("05-04", LAT, "severe"), ("07-20", LAT, "none"), ("09-01", LAT + 1, "none")]
    rows = [f"a.jpg,ok,{lat},{LON},2026-{day}T09:00:00,{level}" for day, lat, level in rounds]
    Path("weeks.csv").write_text("\n".join(["photo,quality,lat,lon,taken,level", *rows]))
    assert "shows 2026-07-20." in cli("map", "weeks.csv", "--out", "july").stdout
    assert "(100%)" in cli("map", "weeks.csv", "--where", "Date=2026-05-04", "--out", "may").stdout
    assert "(100%)" in cli("map", "weeks.csv", "--days", 78, "--out", "all").stdout
    assert "no column `plot`" in cli("map", "weeks.csv", "--where", "plot=1", "--out", "none").stderr


def test_rounds_in_files_of_their_own_are_told_apart(cli):
    Path("may.csv").write_text("photo,lat,lon,quality,level,date\na.jpg,52,4,ok,severe,04/05/2026")
    Path("july.csv").write_text("photo,lat,lon,quality,level,date\na.jpg,52,4,ok,none,20/07/2026")
    assert "--dates" in cli("map", "may.csv", "july.csv", "--out", "map").stderr
    assert "(0%)" in cli("map", "may.csv", "july.csv", "--out", "map", "--dates", "dmy").stdout


def test_a_count_raised_by_hand_is_sprayed_from_any_level(cli):
    Path("counts.csv").write_text("photo,lat,lon,quality,aphid,level,corrected\na.jpg,52,4,ok,0,none,200")
    assert "(100%)" in cli("map", "counts.csv", "--out", "map", "--spray-from", "severe").stdout


def write_sweep(tags):
    """Two seconds of the sample photo."""
    pixels = np.asarray(Image.open(SAMPLE_PATH).convert("RGB"))[:256, :320]
    with av.open("sweep.mp4", "w", options={"movflags": "use_metadata_tags"}) as video:
        video.metadata.update(tags)
        stream = video.add_stream("libx264", 1, width=320, height=256)
        for frame in (*(av.VideoFrame.from_ndarray(pixels.copy(), "rgb24") for _ in range(2)), None):
            video.mux(stream.encode(frame))


@pytest.mark.parametrize(
    "tags",
    [
        {"creation_time": "2026-06-04T10:00:10Z"},
        {"creation_time": "2026-06-04T10:00:12Z", "com.android.version": "14"},
        {"creation_time": "2026-06-09T08:00:00Z", "com.apple.quicktime.creationdate": "2026-06-04T12:00:10+0200"},
    ],
)
def test_a_video_is_mapped_from_when_it_says_that_it_began(cli, tracks, tags):
    write_sweep(tags)
    run = cli("map", "sweep.mp4", "--track", "track.gpx", "--out", "map", "--cell", 2)
    assert run.status == 0, run.stderr
    cells, _ = read_back("map/grid.geojson")
    assert shapely.get_coordinates(shapely.centroid(cells)) == pytest.approx(np.column_stack(at([20, 22], 0)), abs=1e-6)


def test_a_raw_video_is_placed_by_the_rate_that_is_given(cli, tracks):
    Image.open(SAMPLE_PATH).crop((0, 0, 320, 256)).save("frame.jpg")
    Path("sweep.mjpeg").write_bytes(2 * Path("frame.jpg").read_bytes())
    options = "map", "sweep.mjpeg", "--track", "track.gpx", "--start", "2026-06-04T10:00:10Z", "--out", "map"
    assert "--fps" in cli(*options).stderr
    assert cli(*options, "--fps", 0.2).status == 0
    assert shapely.intersects_xy(read_back("map/grid.geojson")[0], *at(30, 0)).any()


def test_a_video_that_cannot_be_placed_says_why(cli, tracks):
    write_sweep({})
    assert "--track" in cli("map", "sweep.mp4", "--out", "map").stderr
    assert "--start" in cli("map", "sweep.mp4", "--out", "map", "--track", "track.gpx").stderr
    write_sweep({"creation_time": "2026-06-04T12:00:10Z"})
    assert "begin at 2026-06-04T12:00:10Z" in cli("map", "sweep.mp4", "--out", "map", "--track", "track.gpx").stderr
