"""Retagging, renaming and erasing, and the export's figures."""

import csv
import hashlib
import io
import json
import sqlite3
import struct
from pathlib import Path

import pytest
from PIL import Image

from greenfly.web.store.lessons import Example

KEY = {"Idempotency-Key": "one"}


def log(client, place, day="2026-06-01", **tags):
    return client.post("/api/counts", json={"place": place, "kind": "leaf", "day": day} | tags).json()["id"]


def column(client, name):
    return [row[name] for row in reversed(client.get("/api/photos").json()["photos"])]


def rename(client, place, to, **more):
    return client.post("/api/places/rename", json={"place": place, "to": to} | more)


def placed(leaf, north):
    exif, file = Image.Exif(), io.BytesIO()
    exif.get_ifd(0x8825).update({1: "N", 2: (51, 59, north), 3: "E", 4: (4, 12, 37.5)})
    Image.open(leaf.photo).save(file, "JPEG", quality=95, exif=exif)
    return file.getvalue()


def test_only_the_given_tags_change_for_all_records_or_none(client, upload):
    upload(place="Nrth", kind="plant", unit="7", day="2026-05-30")
    log(client, "Nrth", treatment="soap"), log(client, "North")
    moves = [{"id": 1, "place": "north"}, {"id": 2, "place": "NORTH ", "day": "2026-06-02", "treatment": ""}]
    for wrong, status in (({"id": 9}, 404), ({"id": 3, "day": "0026-01-01"}, 422), ({"id": 3, "kind": None}, 422)):
        assert client.post("/api/retag", json={"records": [*moves, wrong]}).status_code == status
    assert column(client, "place") == ["Nrth", "Nrth", "North"]
    assert client.post("/api/retag", json={"records": moves}, headers=KEY).status_code == 204
    assert column(client, "place") == ["North"] * 3
    assert column(client, "day") == ["2026-05-30", "2026-06-02", "2026-06-01"]
    assert [column(client, name) for name in ("kind", "unit", "treatment")] == [
        ["plant", "leaf", "leaf"],
        ["7", "", ""],
        ["", "", ""],
    ]


def test_a_renamed_place_is_the_same_in_all_but_name(client, upload):
    def seen(place):
        paths = (f"/api/{path}?place={place}" for path in ("trend", "logger", "lessons", "photos"))
        answers = [client.get(path).json() for path in (*paths, "/api/trials")]
        for each in (*answers[0]["trends"], *answers[3]["photos"], *answers[4]["trials"]):
            each.pop("chart", None), each.pop("revision", None)
        return json.dumps(answers).replace(place, "the place")

    upload(place="Nrth", kind="leaf", day="2026-06-01"), log(client, "Nrth", "2026-06-08", count=9), log(client, "B")
    client.post("/api/events", json={"place": "Nrth", "action": "spray", "day": "2026-06-02"})
    client.put("/api/settings", json={"place": "Nrth", "threshold": 3})
    client.post("/api/trials", json={"name": "One", "plots": {"Nrth": "soap", "B": "water"}, "control": "water"})
    readings = "time,temperature\n" + "".join(f"2026-06-0{1 + h // 24} {h % 24:02}:00,21\n" for h in range(72))
    assert client.post("/api/logger", data={"place": "Nrth"}, files={"file": ("t.csv", readings)}).is_success
    client.app.state.service.lessons.replace("Nrth", (Example(1, ((1, 1, 9, 9, "aphid"),)),), {})
    before = seen("Nrth")
    assert rename(client, "Nrth", " ").status_code == 400
    assert rename(client, "Nrth", "NRTH").json() == {"place": "NRTH"}
    assert rename(client, "NRTH", "North").json() == {"place": "North"}
    assert seen("North") == before
    assert rename(client, "Nrth", "South").status_code == 404
    assert "different treatments in One" in rename(client, "North", "B", join=True).json()["error"]
    assert seen("North") == before


def test_joined_places_keep_their_leaves_apart_and_a_spray_once(client):
    for place, count, threshold in (("North", 2, 5), ("Nrth", 4, 50)):
        log(client, place, unit="1", count=count)
        client.post("/api/events", json={"place": place, "action": "spray", "day": "2026-06-02"})
        client.put("/api/settings", json={"place": place, "threshold": threshold, "board_width": 2 * threshold})
    log(client, "North", kind="board", unit="B1"), log(client, "Nrth", "2026-06-08", kind="board", unit="b1")
    assert rename(client, "Nrth", "north").status_code == 409
    assert rename(client, "Nrth", "north", join=True).json() == {"place": "North"}
    assert column(client, "unit") == ["1", "1 (Nrth)", "B1", "B1"]
    joined = client.get("/api/trend?place=North").json()
    assert [trend["mean"] for trend in joined["trends"] if trend["kind"] == "leaf"] == [3]
    assert (len(joined["events"]), joined["settings"]["threshold"]) == (1, 5)


def test_an_erased_photo_leaves_no_bytes_in_the_store(client, upload, leaves, tmp_path, monkeypatch):
    class Lax(sqlite3.Connection):
        """Most builds of SQLite leave deleted bytes where they are. Debian's does not."""

        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            self.execute("PRAGMA secure_delete = OFF")

    connect, service = sqlite3.connect, client.app.state.service
    monkeypatch.setattr(sqlite3, "connect", lambda *args, **options: connect(*args, **options, factory=Lax))
    service.database.close()
    data, other = placed(leaves[3], 23.4), upload(1, place="A")
    sent = {"files": {"photo": ("private.jpg", data)}, "data": {"place": "A"}, "headers": KEY}
    photo = client.post("/api/photos", **sent).json()
    boxes = [[*box[:4], "nymph"] for box in photo["boxes"][:3]] + photo["boxes"][3:]
    client.put("/api/photos/2/review", json={"revision": 1, "boxes": boxes}, headers=KEY)
    assert client.post("/api/photos/2/keep").status_code == 204
    lesson = service.database.rows("SELECT file FROM lessons")[0]["file"]
    blobs = data, client.get("/api/photos/2/thumbnail").content, lesson
    traces = [blob[at : at + 24] for blob in blobs for at in range(len(blob) // 2, len(blob) - 200, len(blob) // 9)]
    traces += [b"private.jpg", hashlib.sha256(data).hexdigest().encode(), json.dumps(boxes[0]).encode()]
    traces += [form for key in ("lat", "lon") for form in (struct.pack(">d", photo[key]), repr(photo[key]).encode())]

    def left():
        files = b"".join(file.read_bytes() for file in (tmp_path / "store").iterdir())
        return [trace for trace in traces if trace in files]

    assert client.post("/api/erase", json={"ids": [2]}).status_code == 409
    client.delete("/api/photos/2")
    assert len(left()) >= len(traces) - 2  # A page's end may cut through one.
    for _ in range(2):
        assert client.post("/api/erase", json={"ids": [2]}, headers=KEY).status_code == 204
    assert client.post("/api/photos", **sent).status_code == 404  # A late repeat does not bring it back.
    assert left() == []
    assert client.get("/api/photos/1").json()["boxes"] == other["boxes"]
    assert "nymph" not in upload(2, place="A")["by_label"]


def test_the_exports_count_is_that_on_screen_and_can_be_mapped(client, upload, leaves, cli):
    plain, emptied, checked = (upload(placed(leaves[3], 10 + n), place="A", kind="leaf") for n in range(3))
    client.put("/api/photos/2/review", json={"revision": 1, "boxes": []})
    colony = [[10 * n, 10, 10 * n + 9, 19, "aphid"] for n in range(1, 8)]
    client.put("/api/photos/3/review", json={"revision": 1, "boxes": colony, "checked": True})
    log(client, "A", plain["day"], count=4)
    client.post("/api/events", json={"place": "A", "action": "spray"})
    Path("counts.csv").write_bytes(client.get("/api/export/counts.csv").content)
    rows = list(csv.DictReader(Path("counts.csv").read_text("utf-8-sig").splitlines()))[:4]
    assert [int(row["count"]) for row in rows] == column(client, "count") == [plain["count"], 0, 7, 4]
    ranges = [[float(row[f"count_{end}"]) for end in ("low", "high")] for row in rows]
    assert ranges == [plain["range"], [0, emptied["range"][1] - emptied["count"]], [7, 7], [4, 4]]
    assert [row["level"] for row in rows] == [plain["record"]["level"], "none", "moderate", ""]
    assert rows[2]["aphid"] == str(checked["count"])
    done = cli("map", "counts.csv", "--out", "map")
    assert done.status == 0, done.stderr
    cells = json.loads(Path("map/summary.json").read_text())["cells"]
    assert (cells["none"], "Graded" in done.stdout, "Not placed" in done.stdout) == (1, False, False)
    assert "no column" in cli("trend", "counts.csv", "--label", "thrips").stderr


@pytest.mark.parametrize(
    ("cells", "level", "is_sprayed"),
    [
        ("ok,0,none,0,200", "mild", True),
        ("ok,0,none,0,2", "mild", False),
        ("ok,90,severe,2,0", "none", False),
        ("ok,90,severe,2,80", "severe", True),
        ("blurred,,,,30", "mild", True),
        ("ok,70,,,", "mild", True),
    ],
)
def test_a_map_heeds_counts_that_were_corrected_or_have_no_level(cli, cells, level, is_sprayed):
    Path("counts.csv").write_text(f"photo,lat,lon,quality,aphid,level,clusters,corrected\na.jpg,52,4,{cells}\n")
    assert "Graded by their counts" in cli("map", "counts.csv", "--out", "map").stdout
    summary = json.loads(Path("map/summary.json").read_text())
    assert (summary["cells"][level], summary["hectares"]["spray"] > 0) == (1, is_sprayed)
