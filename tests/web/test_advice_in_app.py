from datetime import date, timedelta


def add(client, times, count=0, days_ago=0, **tags):
    day = str(date.today() - timedelta(days_ago))
    for _ in range(times):
        client.post("/api/counts", json={"place": "North", "kind": "leaf", "count": count, "day": day} | tags)


def test_a_threshold_keeps_the_unit_that_it_was_set_for(client):
    add(client, 2, days_ago=7)
    client.put("/api/settings", json={"place": "North", "threshold": 5})
    add(client, 4, 30, kind="plant")
    client.put("/api/settings", json={"place": "North", "threshold": 6})
    assert [each["threshold"] for each in client.get("/api/trends").json()["places"]] == [6, None]
    client.put("/api/settings", json={"place": "North", "threshold": 20, "threshold_unit": "plant"})
    assert [each["threshold"] for each in client.get("/api/trends").json()["places"]] == [None, 20]


def test_a_places_page_holds_its_mistyped_leaf_as_the_overview_does(client):
    add(client, 3)
    add(client, 1, 8, place="Nroth")
    (overview,), (own,) = (
        client.get("/api/trends").json()["places"],
        client.get("/api/trend?place=North").json()["trends"],
    )
    assert (overview["mean"], own["mean"], "Nroth" in own["questions"][0]) == (2, 2, True)
