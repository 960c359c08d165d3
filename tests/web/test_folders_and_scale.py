import base64
import csv
import io

import pytest
from PIL import Image


def exported(client, name):
    return list(csv.DictReader(io.StringIO(client.get(f"/api/export/{name}").content.decode("utf-8-sig"))))


def test_a_folder_gets_tags_from_its_paths_and_metadata(client):
    photos = [f"all/1 Jun 2026/{rest}" for rest in ("North/Leaves/a.jpg", "North/pots/b.jpg", "c.jpg")]
    table = base64.b64encode("photo;treatment;light\na.jpg;Öl;sun\n".encode("cp1252")).decode()
    question = {"pattern": "{date}/{place}/{kind}/*", "photos": photos, "tables": {"all/metadata.csv": table}}
    answer = client.post("/api/folder", json=question).json()
    first, second, third = answer["photos"]
    assert first["tags"] == {"day": "2026-06-01", "place": "North", "kind": "leaf", "treatment": "Öl"}
    assert "`pots` is no kind" in second["misfit"]
    assert "misfit" in third
    assert answer["notes"][0].startswith("all/metadata.csv has no row for")
    assert "no tag for light" in answer["notes"][1]


def test_numbered_days_count_from_a_date(client):
    question = {"pattern": "{treatment}_{plot}_d{day}", "photos": ["x/WT_1_d07.jpg"]}
    assert "day 0" in client.post("/api/folder", json=question).json()["error"]
    (photo,) = client.post("/api/folder", json=question | {"day_zero": "2026-06-28"}).json()["photos"]
    assert photo["tags"] == {"treatment": "WT", "place": "1", "day": "2026-07-05"}


def test_a_scale_measures_the_region_and_what_was_not_tapped(client, upload):
    photo = upload(3)
    assert photo["measures"] == {}
    assert "area_cm2" not in exported(client, "counts.csv")[0]
    scaled = client.put("/api/photos/1/scale", json={"px_per_mm": 10, "revision": 1}).json()
    assert scaled["measures"]["aphid_per_cm2"] == pytest.approx(photo["count"] / (2.56 * 1.92), rel=1e-3)
    assert client.put("/api/photos/1/scale", json={"px_per_mm": 5, "revision": 1}).status_code == 409
    boxes = [[10, 10, 40, 20, "aphid"], [5, 40, 25, 60, "aphid"], [200, 10, 230, 20, "aphid"]]
    review = {"revision": 2, "boxes": boxes, "region": [[0, 0], [100, 0], [0, 100]]}
    expected = {"area_cm2": 0.5, "aphid_per_cm2": 4, "mean_length_mm": 3}
    assert client.put("/api/photos/1/review", json=review).json()["measures"] == expected
    assert {name: float(exported(client, "counts.csv")[0][name]) for name in expected} == expected
    assert [row["length_mm"] for row in exported(client, "detections.csv")] == ["3.0", ""]


def test_a_scan_brings_its_scale(upload, leaves):
    scan = io.BytesIO()
    Image.open(leaves[0].photo).save(scan, "TIFF", dpi=(1270, 1270))
    assert upload(scan.getvalue())["px_per_mm"] == 50
