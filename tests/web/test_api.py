import importlib.util
import io
import json
import sqlite3
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image

import greenfly
from greenfly.core.model import read_model, write_model
from greenfly.data.read import read_dataset
from greenfly.errors import GreenflyError
from greenfly.images.draw import encode_jpeg
from greenfly.web import guard, learning
from greenfly.web.app import create_app
from greenfly.web.review import Review
from greenfly.web.service import Service


def review(client, photo, **changes):
    content = {name: photo[name] for name in ("revision", "boxes")} | changes
    return client.put(f"/api/photos/{photo['id']}/review", json=content)


def test_count_gives_the_record_and_stores_nothing(client, leaves):
    answer = client.post("/api/count", files={"photo": ("a.jpg", leaves[0].photo.read_bytes())})
    assert answer.json() == greenfly.load().count(leaves[0].photo).to_record() | {"photo": "a.jpg"}
    assert client.get("/api/photos").json() == {"photos": [], "total": 0}


@pytest.mark.parametrize("route", ["count", "photos"])
def test_a_bad_upload_is_named(client, route, monkeypatch, leaves):
    def error(**sent):
        answer = client.post(f"/api/{route}", **sent)
        return answer.status_code, answer.json()["error"]

    assert error(files={"photo": ("a.jpg", b"words")})[1].startswith("a.jpg: it is not a photo")
    assert error(files={"other": ("a.jpg", b"")}) == (422, "photo: Field required.")
    monkeypatch.setattr(guard, "MAX_UPLOAD_BYTES", 2**20)
    assert error(files={"photo": ("a.jpg", bytes(2**20))}) == (413, "This is over the limit of 1 MiB.")
    unsized = iter([b'--x\r\nContent-Disposition: form-data; name="photo"; filename="a"\r\n\r\n', bytes(2**21)])
    assert error(content=unsized, headers={"content-type": "multipart/form-data; boundary=x"})[0] == 413


def test_a_photo_has_its_tags_and_exif_and_counts_once(client, upload, leaves):
    exif, file = Image.Exif(), io.BytesIO()
    exif.get_ifd(0x8769)[0x9003] = "2026:06:04 09:12:40"
    exif.get_ifd(0x8825).update({1: "S", 2: (33, 30, 0), 3: "W", 4: (70, 45, 0)})
    Image.open(leaves[0].photo).save(file, "JPEG", exif=exif, quality=95)
    with ThreadPoolExecutor(4) as pool:
        answers = list(
            pool.map(lambda _: upload(file.getvalue(), "../../x.jpg", place=" North ", kind="leaf"), range(4))
        )
    assert sorted(answer["new"] for answer in answers) == [False, False, False, True]
    (photo,) = client.get("/api/photos").json()["photos"]
    assert [photo[key] for key in ("day", "lat", "lon", "place", "name")] == [
        "2026-06-04",
        -33.5,
        -70.75,
        "North",
        "../../x.jpg",
    ]
    assert photo["count"] == photo["model_count"] == len(answers[0]["boxes"]) > 0
    assert upload(1, place="NORTH")["place"] == "North"


def test_both_counts_are_kept_and_mummies_are_no_aphids(client, upload):
    photo = upload(4, kind="leaf")
    first, second, *rest = photo["boxes"]
    after = review(client, photo, boxes=[[*first[:4], "mummy"], [*second[:4], "dead"], *rest]).json()
    assert (after["model_count"], after["count"], after["corrected"]) == (len(rest) + 2, len(rest), True)
    assert client.get("/api/trends").json()["places"][0]["mean"] == len(rest)
    left = [[0, 0], [128, 0], [128, 192], [0, 192]]
    within = review(client, photo | after, region=left).json()
    assert within["count"] == within["model_count"] == sum(box[0] + box[2] <= 256 for box in photo["boxes"])
    assert not within["corrected"]


def test_a_stale_tab_overwrites_nothing(client, upload):
    photo = upload()
    assert review(client, photo, boxes=[]).status_code == 200
    assert review(client, photo).status_code == 409
    assert client.put("/api/photos/1/tags", json={"revision": 1, "day": "2026-01-01"}).status_code == 409
    assert client.get("/api/photos/1").json()["boxes"] == []
    earlier = client.get("/api/trend?place=A").json()["settings"]
    codes = [client.put("/api/settings", json={"place": "A", "threshold": n, "earlier": earlier}) for n in (5, 9)]
    assert [answer.status_code for answer in codes] == [204, 409]


@pytest.mark.parametrize(
    "box", [[5, 5, 5, 9, "aphid"], [5, 5, 999, 9, "aphid"], [5, 5, 9, 9, " "], [5, 5, 9, 9, "Background"], [1, 2, 3]]
)
def test_a_senseless_box_is_refused(client, upload, box):
    assert review(client, upload(), boxes=[box]).status_code in (400, 422)


def test_a_poor_photo_is_missing_until_it_is_checked(client, upload):
    upload(0, kind="leaf")
    dark = upload(encode_jpeg(np.zeros((99, 99, 3), np.uint8)), kind="leaf")
    assert (dark["count"], client.get("/api/trends").json()["places"][0]["missing"]) == (None, 1)
    assert client.get("/api/photos?view=uncertain").json()["photos"][0]["id"] == dark["id"]
    assert review(client, dark, checked=True).json()["count"] == 0


def test_a_deletion_can_be_undone(client, upload):
    photo = upload()
    client.delete("/api/photos/1")
    assert client.get("/api/trends").json()["places"] == []
    assert [client.get(f"/api/photos?view={view}").json()["total"] for view in ("newest", "deleted")] == [0, 1]
    client.post("/api/photos/1/restore")
    assert client.get("/api/photos/1").json()["boxes"] == photo["boxes"]
    assert client.delete("/api/photos/9").status_code == 404


def test_the_export_gives_the_command_the_apps_own_trends(client, upload, cli):
    for leaf in range(12):
        photo = upload(leaf, place="=A", kind="leaf", unit=f"u{leaf // 2}", day=f"2026-06-0{1 + leaf // 4}")
        if leaf % 3 == 0:
            review(client, photo, boxes=photo["boxes"][1:], checked=leaf > 3)
    client.post("/api/counts", json={"place": "=A", "kind": "leaf", "day": "2026-06-03"})
    client.post("/api/events", json={"place": "=A", "action": "spray", "day": "2026-06-01"})
    client.put("/api/settings", json={"place": "=A", "rule": "potato"})
    Path("counts.csv").write_bytes(client.get("/api/export/counts.csv").content)
    assert ",'=A," in Path("counts.csv").read_text("utf-8")
    (ours,) = client.get("/api/trend", params={"place": "=A"}).json()["trends"]
    assert ours.pop("chart").startswith("<svg")
    assert json.loads(cli("trend", "counts.csv", "--json", "--rule", "potato").stdout)["places"] == [ours]


def test_only_checked_photos_and_parts_become_labels(client, upload, tmp_path):
    assert "No photo is checked" in client.get("/api/export/labels.zip").json()["error"]
    whole, part, _ = (upload(leaf, name="../a.jpg") for leaf in range(3))
    review(client, whole, checked=True)
    boxes = [[110, 60, 120, 70, "mummy"], [10, 10, 20, 20, "aphid"]]
    review(client, part, boxes=boxes, checked_regions=[[[100, 50], [200, 50], [100, 150]]])
    zipfile.ZipFile(io.BytesIO(client.get("/api/export/labels.zip?to=voc").content)).extractall(tmp_path)
    first, second = read_dataset(tmp_path / "labels").samples
    np.testing.assert_allclose(first.boxes.corners, [box[:4] for box in whole["boxes"]])
    assert (second.boxes.corners.tolist(), second.boxes.labels.tolist()) == ([[10, 10, 20, 20]], ["mummy"])
    assert max(Image.open(second.photo).getpixel((90, 90))) < 9


def record_of(*lefts):
    return {"detections": [{"box": [left, 0, left + 10, 10], "label": "aphid"} for left in lefts]}


def test_a_recount_keeps_every_correction_through_several_models():
    first = Review.unchanged(record_of(0, 20, 40))
    corrected = Review([first.boxes[0], (40, 0, 50, 10, "mummy"), (60, 0, 70, 10, "aphid")]).after(first.proposed)
    second = corrected.recounted(record_of(1, 41, 61, 80))
    assert sorted((box[0], box[4]) for box in second.boxes) == [
        (1, "aphid"),
        (40, "mummy"),
        (60, "aphid"),
        (80, "aphid"),
    ]
    third = Review(second.boxes).after(second.proposed).recounted(record_of(21, 100))
    assert sorted(box[0] for box in third.boxes) == [40, 60, 100]
    assert Review(first.boxes, checked=True).recounted(record_of(100)).boxes == first.boxes
    part = Review(first.boxes, checked_regions=[[(0, 0), (35, 0), (35, 20), (0, 20)]]).recounted(record_of(10, 100))
    assert [box[0] for box in part.boxes] == [0, 20, 100]


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs the train extra")
def test_learning_switching_recounting_and_going_back(client, upload, monkeypatch, tmp_path):
    def settled():
        while (state := client.get("/api/models").json())["task"]["state"] == "running":
            time.sleep(0.1)
        assert state["task"]["state"] == "done", state["task"]
        return state

    assert "needs 8 photos" in client.post("/api/models/learn", json={}).json()["error"]
    checked = [review(client, upload(leaf), checked=True).json() for leaf in range(11)]
    loose = upload(11)
    review(client, loose, boxes=[[1, 1, 9, 9, "dead"], *loose["boxes"]])
    # A model in use that counts nothing is easy to beat.
    service, bundled = client.app.state.service, read_model()
    blind = replace(bundled, thresholds={"aphid": 1, "insect": 1}, modes={}, encoder=b"", verifier=b"")
    blind = replace(blind, plan=replace(blind.plan, any_camera=False))
    write_model(blind, tmp_path / "blind")
    service.models.add(blind.id, (tmp_path / "blind").read_bytes(), set(), {})
    service.switch_to(blind.id)
    assert client.post("/api/models/learn", json={"minutes": 0.01}).status_code == 202
    assert client.post("/api/models/recount").status_code == 409
    state = settled()
    (new,) = (each for each in state["learned"] if each["id"] != blind.id)
    assert (state["active"], new["comparison"]["photos"]) == (blind.id, 4)
    assert new["comparison"]["gain"]["mae"]["interval"][0] > 0
    client.put("/api/models/active", json={"model": new["id"]})
    assert service.counter.labels == ("aphid", "insect")
    assert len(service.models.learned_from(service.counter.model) & {row["digest"][:12] for row in checked}) == 7
    client.post("/api/models/recount")
    assert settled()["counted_by_others"] == 0
    assert [client.get(f"/api/photos/{row['id']}").json()["count"] for row in checked] == [
        row["count"] for row in checked
    ]
    assert [1, 1, 9, 9, "dead"] in client.get("/api/photos/12").json()["boxes"]
    client.put("/api/models/active", json={"model": state["bundled"]})
    assert upload(12)["model"] == state["bundled"]

    handed_back = replace(bundled, card=replace(bundled.card, known_failures=("Too short.",)))
    monkeypatch.setattr(learning, "_train", lambda folder, *_: write_model(handed_back, folder / "new"))
    client.post("/api/models/learn", json={})
    state = settled()
    assert (len(state["learned"]), state["task"]["message"]) == (2, "Too short.")


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "other.example"},
        {"host": "127.0.0.1.example"},
        {"host": "192.0.2.7"},
        {"origin": "http://other.example"},
        {"origin": "http://localhost:9"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
    ],
)
def test_foreign_hosts_and_pages_are_refused(client, headers):
    assert client.get("/api/photos", headers={"origin": "http://localhost"}).status_code == 200
    assert client.get("/api/photos", headers=headers).status_code == 403


def test_with_a_token_every_route_needs_it(tmp_path):
    with TestClient(create_app(Service(tmp_path), "secret"), "http://192.0.2.7:8000") as phone:
        routes = phone.get("/api/openapi.json", headers={"authorization": "Bearer secret"}).json()["paths"]
        asked = [(method, path.format(number=1, model=1)) for path, methods in routes.items() for method in methods]
        asked += [("get", path) for path in ("/", "/main.js", "/api/openapi.json", "/?token=wrong", "/?token=é")]
        assert len(asked) > 30
        assert {phone.request(*each).status_code for each in asked} == {401}
        assert str(phone.get("/?token=secret").url).endswith(":8000/")
        assert phone.get("/api/photos").status_code == 200
        assert phone.get("/api/photos", headers={"host": "other.example"}).status_code == 403


def test_what_was_confirmed_survives_a_kill_and_a_backup(server, tmp_path, leaves, cli):
    server.api.post("/photos", files={"photo": leaves[0].photo.read_bytes()})
    server.api.put("/photos/1/review", json={"revision": 1, "boxes": [[1, 1, 9, 9, "aphid"]]})
    assert cli("backup", "copy/greenfly.sqlite", "--store", "store").status == 0
    server.kill()
    assert "never overwritten" in cli("backup", "copy/greenfly.sqlite", "--store", "store").stderr
    for folder in ("store", "copy"):
        with TestClient(create_app(Service(tmp_path / folder)), "http://localhost") as again:
            assert again.get("/api/photos/1").json()["boxes"] == [[1, 1, 9, 9, "aphid"]]
            assert again.get("/api/photos/1/picture").content == leaves[0].photo.read_bytes()


@pytest.mark.parametrize(
    ("script", "message"),
    [("CREATE TABLE mine (a)", "not a greenfly store"), ("PRAGMA user_version = 99", "Upgrade greenfly")],
)
def test_a_foreign_or_newer_store_is_left_alone(tmp_path, script, message):
    sqlite3.connect(tmp_path / "greenfly.sqlite").executescript(script).connection.close()
    before = (tmp_path / "greenfly.sqlite").read_bytes()
    with pytest.raises(GreenflyError, match=message):
        Service(tmp_path)
    assert (tmp_path / "greenfly.sqlite").read_bytes() == before
