"""Finding more like a photo's marks, and keeping that for a place."""

import time
from dataclasses import replace

import pytest
from fastapi.testclient import TestClient

from greenfly.core.model import read_model, write_model
from greenfly.web.app import create_app
from greenfly.web.review import Review
from greenfly.web.service import Service


def save(client, **changes):
    photo = client.get("/api/photos/1").json()
    answer = client.put("/api/photos/1/review", json={key: photo[key] for key in ("revision", "boxes")} | changes)
    assert answer.status_code == 200, answer.text
    return client.get("/api/photos/1").json()


def relabel(boxes, points, label):
    def is_hit(box):
        return any(box[0] < x < box[2] and box[1] < y < box[3] for x, y in points)

    return [[*box[:4], label] if is_hit(box) else box for box in boxes]


@pytest.fixture
def marked(client, upload, two_colours):
    """Three of the red aphids are relabelled."""
    data, red = two_colours(0)
    return save(client, boxes=relabel(upload(data, place="A")["boxes"], red[:3], "red aphid"))


def test_marks_find_more_and_that_can_be_undone(client, marked, two_colours):
    answer = client.post("/api/photos/1/more").json()
    assert client.get("/api/photos/1").json() == marked
    after = save(client, **answer["changes"])
    assert after["boxes"] == relabel(after["boxes"], two_colours(0)[1], "red aphid")
    assert (after["by_label"]["red aphid"], after["count"]) == (6, 12)
    assert (after["model"], after["record"]) == (marked["model"], marked["record"])
    # What it found is not taken for the user's own marks, nor an undoing for removals.
    marks = client.app.state.service.photos.get(1).review.marks()
    assert [mark[4] for mark in marks] == ["red aphid"] * 3
    undone = save(client, **{key: marked[key] for key in answer["changes"]})
    assert undone == marked | {"revision": undone["revision"]}


def test_a_persons_marks_stand_against_what_is_found(client, marked):
    gone = next(box for box in marked["boxes"] if box[4] == "aphid")
    own = [[1, 1, 15, 15, "aphid"], *(box for box in marked["boxes"] if box[4] != "aphid")]
    save(client, boxes=[own[0], *(box for box in marked["boxes"] if box != gone)])
    answer = client.post("/api/photos/1/more").json()
    boxes, middle = answer["changes"]["boxes"], [(gone[0] + gone[2]) / 2, (gone[1] + gone[3]) / 2]
    assert all(box in boxes and box not in answer["doubtful"] for box in own)
    assert relabel(boxes + answer["doubtful"], [middle], "back again") == boxes + answer["doubtful"]


def test_a_place_keeps_its_lessons_through_a_restart_and_a_switch_until_it_forgets(
    client, upload, marked, two_colours, tmp_path
):
    def finds_red(app, seed, place):
        photo = app.post("/api/photos", files={"photo": two_colours(seed)[0]}, data={"place": place}).json()
        return photo["by_label"].get("red aphid", 0) >= 5

    assert client.post("/api/photos/1/keep").status_code == 204
    assert (finds_red(client, 1, "a"), finds_red(client, 2, "B")) == (True, False)
    kept = {"examples": [{"photo": 1, "name": "leaf.jpg", "marks": {"red aphid": 3}}], "counted_by_others": 1}
    assert client.get("/api/lessons?place=A").json() == kept
    client.post("/api/lessons/recount?place=A")
    while client.get("/api/models").json()["task"]["state"] == "running":
        time.sleep(0.05)
    assert client.get("/api/photos/1").json()["by_label"]["red aphid"] == 6
    assert client.get("/api/models").json()["counted_by_others"] == 0

    with TestClient(create_app(Service(tmp_path / "store")), "http://localhost") as again:
        assert finds_red(again, 3, "A")
        bundled = read_model()
        other = replace(bundled, card=replace(bundled.card, steps=1))
        write_model(other, tmp_path / "other")
        again.app.state.service.models.add(other.id, (tmp_path / "other").read_bytes(), set(), {})
        again.put("/api/models/active", json={"model": other.id})
        assert finds_red(again, 4, "A")
        again.delete("/api/lessons?place=A")
        assert not finds_red(again, 5, "A")


def test_what_cannot_teach_says_why(client, upload):
    def error(path):
        return client.post(f"/api/photos/{path}").json()["error"]

    upload()
    client.post("/api/counts", json={})
    assert "First show what you mean" in error("1/more")
    assert "no picture" in error("2/prepare")
    assert "this photo has none" in error("1/keep")
    save(client, boxes=[], checked=True)
    assert "Reopen it" in error("1/more")


def test_only_a_box_that_left_nothing_behind_is_background_and_a_tap_is_a_point():
    insect, double, relabelled, false = ((left, 0, left + 10, 12, "aphid") for left in (0, 2, 40, 80))
    review = Review([insect, (*relabelled[:4], "mummy"), (100, 0, 110, 10, "aphid")])
    assert review.after([insect, double, relabelled, false]).marks() == [
        (40, 0, 50, 12, "mummy"),
        (105, 5, 105, 5, "aphid"),
        (80, 0, 90, 12, "background"),
    ]


@pytest.mark.parametrize(
    ("changed", "is_background"),
    [
        ((0, 0, 10, 12, "aphid"), False),  # shrunk onto one insect
        ((25, 0, 65, 30, "aphid"), False),  # moved by more than half
        ((0, 0, 120, 90, "aphid"), False),
        ((39, 0, 79, 30, "aphid"), True),  # moved off what it was on
    ],
)
def test_a_reshaped_box_teaches_its_size_and_does_not_call_its_insect_background(changed, is_background):
    marks = Review([changed]).after([(0, 0, 40, 30, "aphid")]).marks()
    assert marks == [changed] + [(0, 0, 40, 30, "background")] * is_background


def test_a_models_square_box_keeps_its_size_when_it_is_relabelled():
    review = Review([(0, 0, 10, 10, "mummy")]).after([(0, 0, 10, 10, "aphid")])
    assert (review.marks(), review.tapped) == (review.boxes, [])
