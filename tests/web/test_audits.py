"""An audit is a fair sample, is kept, and says no more than its photos can tell."""

import csv
import io

import pytest
from server import until


def check(client, number, boxes, prefix="/api"):
    """Mark a photo as checked, with what `boxes` makes of its own."""
    photo = client.get(f"{prefix}/photos/{number}").json()
    review = {"revision": photo["revision"], "boxes": boxes(photo["boxes"]), "checked": True}
    client.put(f"{prefix}/photos/{number}/review", json=review).raise_for_status()


def sample(client, **query):
    return [row["id"] for row in client.get("/api/photos", params={"view": "audit", **query}).json()["photos"]]


def test_a_finished_audit_is_kept_and_exported(client, upload):
    by_model = {photo["id"]: photo["count"] for photo in (upload(leaf, "=1+1.jpg") for leaf in range(12))}
    assert client.post("/api/audit", json={"photos": 11}).json()["pool"] == 12
    gone, *kept = sample(client)
    client.delete(f"/api/photos/{gone}")
    for index, number in enumerate(kept):
        assert client.get("/api/audit").json()["errors"] is None
        assert client.get("/api/audits/1/counts.csv").status_code == 400
        check(client, number, lambda boxes, more=index % 3: boxes + [[0, 0, 5 + n, 5, "aphid"] for n in range(more)])
    check(client, kept[0], lambda _: [])
    client.post("/api/audit")

    audit, true = client.get("/api/audits").json()[1], sum(by_model[number] for number in kept) + 9
    assert (audit["photos"], audit["true"], audit["changed_since"]) == (10, true, 1)
    assert audit["left_out"] == {"deleted after the draw": 1}
    assert audit["errors"]["bias"]["value"] == pytest.approx(-9 / true)
    low, high = audit["errors"]["mae"]["interval"]
    assert (low, high) == pytest.approx((0.9 - 0.63, 0.9 + 0.63), abs=0.15)  # Student's, by hand
    rows = list(csv.DictReader(io.StringIO(client.get("/api/audits/1/counts.csv").content.decode("utf-8-sig"))))
    assert [int(row["checked_count"]) - int(row["model_count"]) for row in rows] == [0, 1, 2] * 3 + [0]
    assert not rows[0]["photo"].startswith("=")

    client.delete(f"/api/photos/{kept[1]}")
    client.post("/api/erase", json={"ids": [gone, kept[1]]}).raise_for_status()
    assert client.get("/api/audits/1").json() == audit | {"changed_since": 2}
    assert client.get("/api/audits/1/counts.csv").text.count("1.jpg") == 9


def test_an_audit_keeps_to_its_place_and_to_units_that_are_new(client, upload, monkeypatch):
    learned, _ = (upload(leaf, place="North", kind="leaf", unit="7") for leaf in (0, 1))
    monkeypatch.setattr(client.app.state.service.models, "learned_from", lambda _: {learned["digest"][:12]})
    twice = {upload(leaf, place="North", kind="leaf", unit="8")["id"] for leaf in (2, 3)}
    upload(4, place="South")
    plain = {upload(leaf, place="North")["id"] for leaf in range(5, 13)}
    refusal = client.post("/api/audit", json={"place": "North"}).json()["error"]
    assert "North has 9" in refusal
    assert "of a unit that was: 2" in refusal

    plain.add(upload(13, place="North")["id"])
    audit = client.post("/api/audit", json={"place": "North"}).json()
    assert audit["left_out"] == {"learned from, or of a unit that was": 2, "of the same unit and day as another": 1}
    assert set(sample(client, place="North")) in [plain | {one} for one in twice]
    assert (sample(client), client.get("/api/audit?place=South").json()) == ([], None)

    client.post("/api/places/rename", json={"place": "North", "to": "East"})
    for number in sample(client, place="East"):
        check(client, number, lambda boxes, is_clean=number in twice: [] if is_clean else boxes)
    errors = client.get("/api/audit?place=East").json()["errors"]
    assert errors["mae"]["value"] > 0
    assert errors["count_error"] == errors["bias"] == {"value": None, "interval": None}


def test_an_audit_on_the_page(page, server, leaves):
    for leaf in leaves[:10]:
        server.api.post("/photos", files={"photo": leaf.photo.read_bytes()}, data={"place": "North"})
    page.go("/#/photos?view=audit&place=North")
    page.press("Draw a sample", times=2)
    page.see("0 of 10 checked")
    for number in range(1, 10):
        check(server.api, number, list, "")
    page.reload()
    page.press("", "a.photo")
    page.press("Mark as checked")
    page.see("Every count was right, yet up to 26%")
    assert page.fits()
    (audit,) = until(server.api.get("/audits?place=North").json)
    assert audit["errors"]["count_error"] == {"value": 0, "interval": None}
