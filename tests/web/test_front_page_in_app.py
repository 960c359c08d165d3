"""The worst photo on the grower's page."""

import re
from datetime import date, timedelta

from greenfly.images.read import read_photo


def test_the_worst_photo_follows_the_last_visit_and_its_corrections(client, upload):
    def worst():
        page = client.get("/api/trends").json()["front_page"]
        assert "<b>North" not in page
        number, address = re.search(r'review\?id=(\d+).*?src="(.*?)"', page, re.DOTALL).groups()
        red, green, blue = read_photo(client.get(address).content).pixels.astype(int).T
        return int(number), address, ((red - green > 80) & (blue - green > 80)).sum()

    assert client.get("/api/trends").json()["front_page"] is None
    tags = {"place": "<b>North", "kind": "leaf"}
    upload(4, day=str(date.today() - timedelta(7)), **tags)
    few, many = upload(0, **tags), upload(3, **tags)
    client.post("/api/counts", json=tags | {"count": 50})
    number, address, ink = worst()
    assert number == many["id"]
    client.put(f"/api/photos/{number}/review", json={"revision": 1, "boxes": many["boxes"][: few["count"] + 1]})
    again, new_address, less_ink = worst()
    assert (again, new_address != address, 0 < less_ink < ink) == (number, True, True)
    client.delete(f"/api/photos/{number}")
    assert worst()[0] == few["id"]


def test_a_threshold_can_serve_the_places_that_have_none(client):
    for place in "ABC":
        client.post("/api/counts", json={"place": place, "kind": "leaf"})
    client.put("/api/settings", json={"place": "B", "threshold": 9})
    client.put("/api/settings", json={"place": "C", "board_width": 25})
    client.put("/api/settings", json={"place": "A", "threshold": 4, "threshold_unit": "leaf", "also_others": True})
    assert [each["threshold"] for each in client.get("/api/trends").json()["places"]] == [4, 9, 4]
    assert client.get("/api/trend?place=C").json()["settings"]["board_width"] == 25
