"""What a user has tagged and corrected holds through recounts, exports and slips of the thumb."""

import io
import json
import zipfile
from pathlib import Path

import pytest

from greenfly.data.read import read_dataset
from greenfly.web.review import Review, figures


def record_of(*boxes):
    found = [{"box": list(box), "label": "aphid"} for box in boxes]
    photo = {"width": 640, "height": 480, "quality": "ok"}
    return photo | {"detections": found, "counts": {"aphid": len(found)}, "range": None, "model": "m"}


def test_removing_a_double_does_not_cost_the_insect_at_a_recount():
    first = Review.unchanged(record_of((0, 0, 10, 10), (3, 0, 13, 10)))
    assert len(Review(first.boxes[:1]).after(first.proposed).recounted(record_of((1, 0, 11, 10))).boxes) == 1


def test_a_large_tapped_box_is_not_doubled_at_a_recount():
    tapped = Review([(0, 0, 240, 240, "aphid")]).after([])
    again = tapped.recounted(record_of((10, 10, 50, 50), (100, 100, 140, 140)))
    assert [box[:2] for box in again.boxes] == [(0, 0), (10, 10)]


def test_a_checked_part_that_a_new_model_disagrees_with_is_a_correction():
    part = Review([(0, 0, 10, 10, "aphid")], checked_regions=[[(0, 0), (35, 0), (35, 20), (0, 20)]])
    row = figures(record_of(), part.recounted(record_of()))
    assert (row["model_count"], row["count"], row["corrected"]) == (0, 1, True)


def test_treatments_and_units_that_differ_in_case_are_one(client):
    for day, treatment, unit, count in ((1, "control", "east", 9), (8, "Control", "East", 7)):
        tags = {"place": "A", "kind": "board", "treatment": treatment, "unit": unit, "day": f"2026-06-0{day}"}
        answer = client.post("/api/counts", json=tags | {"count": count}).json()
    assert (answer["treatment"], answer["unit"]) == ("control", "east")
    client.post("/api/events", json={"place": "a", "action": "new board", "unit": "EAST", "day": "2026-06-01"})
    assert client.get("/api/trends").json()["places"][0]["mean"] == 1


def test_a_deleted_photo_that_is_sent_again_takes_its_new_tags(client, upload):
    upload(place="Wrong")
    client.put("/api/photos/1/review", json={"revision": 1, "boxes": []})
    client.delete("/api/photos/1")
    again = upload(place="Right", day="2026-06-01")
    assert [again[key] for key in ("id", "new", "place", "day", "count")] == [1, True, "Right", "2026-06-01", 0]
    assert upload(place="Other")["place"] == "Right"


def test_the_export_of_a_region_can_be_read(client, upload, cli):
    photo = upload(4)
    region = [[0, 0], [128, 0], [128, 192], [0, 192]]
    client.put("/api/photos/1/review", json={"revision": 1, "boxes": photo["boxes"], "region": region})
    Path("counts.csv").write_bytes(client.get("/api/export/counts.csv").content)
    done = cli("trend", "counts.csv", "--json")
    assert done.status == 0, done.stderr
    assert json.loads(done.stdout)["places"][0]["mean"] == client.get("/api/photos/1").json()["count"]


@pytest.mark.parametrize("label_format", ["coco", "yolo"])
def test_exported_labels_can_be_read(client, upload, tmp_path, label_format):
    photo = upload()
    client.put("/api/photos/1/review", json={"revision": 1, "boxes": photo["boxes"], "checked": True})
    zipfile.ZipFile(io.BytesIO(client.get(f"/api/export/labels.zip?to={label_format}").content)).extractall(tmp_path)
    assert len(read_dataset(tmp_path / "labels").samples[0].boxes) == len(photo["boxes"])


def test_trends_follow_each_change_to_a_day_that_they_have_read(client):
    def means():
        return {each["place"]: each["mean"] for each in client.get("/api/trends").json()["places"]}

    first, second = (client.post("/api/counts", json={"place": "A", "kind": "leaf", "count": n}).json() for n in (2, 8))
    assert means() == {"A": 5}
    tags = {"place": "B", "kind": "leaf", "day": first["day"]}
    client.put(f"/api/photos/{first['id']}/tags", json=tags).raise_for_status()
    assert means() == {"A": 8, "B": 2}
    client.delete(f"/api/photos/{second['id']}").raise_for_status()
    assert means() == {"B": 2}
