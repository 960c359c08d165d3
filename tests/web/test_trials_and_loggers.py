import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from greenfly.web.app import create_app
from greenfly.web.service import Service

PLOTS = {"A": ("soap", 12, 6), "B": ("Water", 10, 20), "C": ("soap", 100, 50), "D": ("Water", 100, 100)}


def efficacies(client):
    return {each["trial"]: each["efficacy"]["value"] for each in client.get("/api/trends").json()["efficacy"]}


def test_trials_are_set_up_changed_and_exported(client, cli):
    for place, (treatment, *counts) in PLOTS.items():
        for day, count in zip(("2026-06-01", "2026-06-08"), counts, strict=True):
            tags = {"place": place, "kind": "leaf", "treatment": treatment * (place != "C")}
            client.post("/api/counts", json=tags | {"day": day, "count": count})
    assert "Which is the control" in client.get("/api/trials").json()["results"][0]["notes"][0]
    first = {"name": "One", "plots": {"a": "", "B": ""}, "control": "water", "treated": "2026-06-02"}
    number = client.post("/api/trials", json=first).json()["id"]
    assert "already" in client.post("/api/trials", json=first).json()["error"]
    client.post("/api/trials", json=first | {"name": "Two", "plots": {"C": "Soap", "D": ""}})
    assert efficacies(client) == {"One": 0.75, "Two": 0.5}
    Path("counts.csv").write_bytes(client.get("/api/export/counts.csv").content)
    read = json.loads(cli("trend", "counts.csv", "--json", "--control", "Water").stdout)["efficacy"]
    assert [each["efficacy"]["value"] for each in read] == [0.75, 0.5]

    later = first | {"first": "2026-06-05", "revision": 1}
    assert [client.put(f"/api/trials/{number}", json=later).status_code for _ in range(2)] == [204, 409]
    assert efficacies(client)["One"] == pytest.approx(0.7)
    client.delete(f"/api/trials/{number}")
    assert list(efficacies(client)) == ["Two"]
    client.post(f"/api/trials/{number}/restore")
    assert len(efficacies(client)) == 2


def test_a_format_1_store_keeps_its_trial_and_its_readings(tmp_path):
    shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "store")
    with closing(sqlite3.connect(tmp_path / "store/greenfly.sqlite")) as store, store:
        rows = [
            (f"2026-06-0{day}", place, PLOTS[place][0].replace("Water", "control"), count)
            for place in "AB"
            for day, count in zip("18", PLOTS[place][1:], strict=True)
        ]
        columns = "name, kind, unit, picked, checked, day, place, treatment, count"
        store.executemany(f"INSERT INTO photos ({columns}) VALUES ('', 'leaf', '', 0, 1, ?, ?, ?, ?)", rows)
    with TestClient(create_app(Service(tmp_path / "store")), "http://localhost") as client:

        def heat():
            return client.get("/api/trend?place=North").json()["heat"][:4]

        assert (efficacies(client), heat()) == ({"Unnamed trial": 0.75}, "33.5")
        wrong = b"time,temp\n2026-06-01 00:00,86\n2026-06-01 02:00,-999\n2026-06-01 04:00,86"
        send = {"files": {"file": ("wrong.csv", wrong)}}
        assert "names no degrees" in client.post("/api/logger", data={"place": "North"}, **send).json()["error"]
        client.post("/api/logger", data={"place": "north", "degrees": "f"}, **send)
        earlier, added = client.get("/api/logger?place=North").json()
        assert (added["name"], "-999" in added["notes"][0], heat()) == ("wrong.csv", True, "35.4")
        client.delete(f"/api/logger/{added['id']}")
        assert heat() == "33.5"
        client.delete(f"/api/logger/{earlier['id']}")
        assert heat() == ""
        client.post(f"/api/logger/{earlier['id']}/restore")
        assert heat() == "33.5"
