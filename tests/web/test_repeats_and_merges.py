"""A write that is sent twice is done once, and changes that were made apart are merged."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from greenfly.web import once
from greenfly.web.guard import pairing_token
from greenfly.web.review import Review

KEY = {"Idempotency-Key": "one"}
LEAF = {"place": "North", "kind": "leaf"}
LEFT = [(0, 0), (50, 0), (50, 50), (0, 50)]


def box(x, label="aphid"):
    return (x, 10, x + 10, 20, label)


def by_model(*boxes):
    return Review(list(boxes))


def changed(earlier, *boxes, **parts):
    return Review(list(boxes), **parts).after(earlier.proposed)


def test_one_key_is_one_write(client):
    def total():
        return client.get("/api/photos").json()["total"]

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: client.post("/api/counts", json=LEAF, headers=KEY), range(8)))
    assert {(answer.status_code, answer.json()["id"]) for answer in answers} == {(201, 1)}
    assert total() == 1
    events = [client.post("/api/events", json={"place": "North", "action": "spray"}, headers=KEY) for _ in range(2)]
    assert [event.json() for event in events] == [{"id": 1}] * 2

    # A late twin does not undo what came after it.
    assert client.delete("/api/photos/1", headers=KEY).status_code == 204
    client.post("/api/photos/1/restore")
    assert client.delete("/api/photos/1", headers=KEY).status_code == 204
    assert total() == 1

    client.post("/api/counts", json=LEAF)
    client.post("/api/counts", json=LEAF, headers={"Idempotency-Key": "two"})
    assert total() == 3


def test_a_write_whose_key_is_not_stored_is_not_done(client, monkeypatch):
    def fail(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(once, "insert", fail)
        assert client.post("/api/counts", json=LEAF, headers=KEY).status_code == 507
    assert client.get("/api/photos").json()["total"] == 0
    assert client.post("/api/counts", json=LEAF, headers=KEY).status_code == 201


def test_a_repeated_photo_is_still_new_and_has_the_day_of_its_phone(client, leaves):
    sent = {"files": {"photo": leaves[0].photo.read_bytes()}, "data": {"today": "2024-05-01"}, "headers": KEY}
    first, second = (client.post("/api/photos", **sent).json() for _ in range(2))
    assert first == second
    assert (second["new"], second["day"]) == (True, "2024-05-01")


def test_a_review_needs_a_revision_or_an_earlier_one(client, upload):
    photo = upload()
    earlier = {name: photo[name] for name in ("boxes", "proposed")}
    assert client.put("/api/photos/1/review", json={"boxes": []}).status_code == 400
    for x in (1, 30):
        answer = client.put("/api/photos/1/review", json={"boxes": [*photo["boxes"], box(x)], "earlier": earlier})
    assert answer.json()["count"] == photo["count"] + 2
    assert answer.json()["proposed"] == photo["proposed"]


@pytest.mark.parametrize("seed", range(30))
def test_two_people_who_change_different_insects_both_have_their_way(seed):
    random = np.random.default_rng(seed)
    before, after = (
        [None if name == "none" else box(20 * n, name) for n, name in enumerate(random.choice(names, 12).tolist())]
        for names in (["none", "aphid"], ["none", "aphid", "mummy"])
    )
    earlier, whose = by_model(*filter(None, before)), random.integers(2, size=12)
    one, other = (
        changed(earlier, *filter(None, (after[n] if whose[n] == who else before[n] for n in range(12))))
        for who in (0, 1)
    )
    both = changed(earlier, *filter(None, after))
    for merged in (one.merged(earlier, other), other.merged(earlier, one), both.merged(earlier, one)):
        for part in ("boxes", "own", "removed"):
            assert sorted(getattr(merged, part)) == sorted(getattr(both, part))


def test_an_insect_that_both_mark_or_remove_is_one():
    earlier = by_model(box(0), box(4))
    merged = changed(earlier, box(4), box(60)).merged(earlier, changed(earlier, box(4), box(61)))
    assert merged.boxes == [box(4), box(61)]


def test_an_edit_during_a_recount():
    earlier, recounted = by_model(box(0), box(20), box(40)), by_model(box(1), box(21), box(61), box(80))
    merged = recounted.merged(earlier, changed(earlier, box(20, "mummy"), box(40), box(60)))
    assert sorted(merged.boxes) == [box(20, "mummy"), box(60), box(80)]


def test_only_what_was_seen_is_checked():
    earlier, recounted = by_model(box(0), box(20), box(60)), by_model(box(1), box(35), box(80))
    whole = recounted.merged(earlier, changed(earlier, *earlier.boxes, checked=True))
    assert (sorted(whole.boxes), whole.checked, whole.own, whole.removed) == (earlier.boxes, True, [], [])
    part = recounted.merged(earlier, changed(earlier, *earlier.boxes, checked_regions=[LEFT]))
    assert sorted(part.boxes) == [box(0), box(20), box(80)]

    within = changed(earlier, *earlier.boxes, region=LEFT)
    widened = changed(earlier, *earlier.boxes)
    assert not widened.merged(within, changed(earlier, *earlier.boxes, region=LEFT, checked=True)).checked


def test_a_pairing_lasts_until_it_is_renewed(tmp_path):
    token = pairing_token(tmp_path)
    assert pairing_token(tmp_path) == token != pairing_token(tmp_path, renew=True)
    (tmp_path / "pairing-token").write_text("")
    assert len(pairing_token(tmp_path)) > 20
