"""Kinds in the app's counts, trends and sheet, and in a store from before there were any."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from greenfly.errors import GreenflyError
from greenfly.web import migrations
from greenfly.web.app import create_app
from greenfly.web.service import Service

FORMAT_1 = Path(__file__).with_name("format-1")
"""A store that the last release to use that format wrote, and what that release answered about it."""


def label(client, photo, *labels):
    boxes = [[10 * n, 0, 10 * n + 8, 9, name] for n, name in enumerate(labels)]
    return client.put(f"/api/photos/{photo['id']}/review", json={"revision": 1, "boxes": boxes}).json()


def test_kinds_of_aphid_add_up_and_give_shares(client, upload, cli):
    first, second, untouched = (upload(leaf, place="A", kind="leaf") for leaf in range(3))
    row = label(client, first, "aphid", "Winged", "winged", "nymph", "mummy", "skin", "date", "=whitefly")
    assert (row["count"], row["insects"], row["by_label"]["winged"]) == (4, 7, 2)
    label(client, second, "aphid", "aphid", "aphid", "aphid")
    client.post("/api/counts", json={"place": "A", "kind": "leaf"})
    (trend,) = client.get("/api/trend?place=A").json()["trends"]
    assert trend["mean"] == (4 + 4 + untouched["count"] + 0) / 4
    # Nobody has looked for kinds on the untouched leaf, and somebody has on the three others.
    assert (trend["winged_share"]["share"], trend["winged_share"]["units"]) == (2 / 8, 3)
    assert (trend["parasitised_share"]["share"], trend["by_label"]["nymph"]["mean"]) == pytest.approx((1 / 9, 1 / 3))
    offered = client.get("/api/photos/3").json()
    assert "skin" in offered["labels"]
    assert sorted(offered["aphid_labels"]) == ["aphid", "nymph", "winged"]

    Path("counts.csv").write_bytes(client.get("/api/export/counts.csv").content)
    (read,) = json.loads(cli("trend", "counts.csv", "--json").stdout)["places"]
    for key in ("mean", "winged_share", "parasitised_share", "by_label"):
        assert read[key] == trend[key]
    assert json.loads(cli("trend", "counts.csv", "--json", "--label", "skin").stdout)["places"][0]["mean"] == 1 / 3


def test_a_boards_export_keeps_the_users_total_of_insects(client, upload, cli):
    label(client, upload(4, kind="board"), "winged", "insect", "thrips", "dust")
    Path("counts.csv").write_bytes(client.get("/api/export/counts.csv").content)
    (visit,) = json.loads(cli("trend", "counts.csv", "--json").stdout)["places"][0]["visits"]
    assert (visit["mean"], visit["insects"]) == (1, 3)


def test_a_store_of_format_1_opens_whole_and_gains_its_kinds(tmp_path):
    shutil.copy(FORMAT_1 / "greenfly.sqlite", tmp_path)
    for _ in ("migrated", "opened again"):
        with TestClient(create_app(Service(tmp_path)), "http://localhost") as client:
            for path, before in json.loads((FORMAT_1 / "answers.json").read_text()).items():
                now = client.get(path).json()
                if "settings" in before:
                    before["settings"]["threshold_unit"] = "leaf"
                assert {key: now[key] for key in before} == before
            assert client.get("/api/photos/2").json()["by_label"] == {"aphid": 4, "insect": 0, "mummy": 1}
            assert client.get("/api/photos/2/picture").content.startswith(b"\xff\xd8")
            (trend,) = client.get("/api/trends").json()["places"]
            assert (trend["mean"], trend["parasitised_share"]["share"]) == (3, 1 / 5)
            assert client.get("/api/lessons?place=North").json()["examples"] == []


def test_a_migration_that_fails_leaves_the_store_as_it_was(tmp_path, monkeypatch):
    def content():
        with closing(sqlite3.connect(tmp_path / "greenfly.sqlite")) as store:
            return *store.iterdump(), store.execute("PRAGMA user_version").fetchone()

    def fail(*_):
        raise sqlite3.OperationalError("database or disk is full")

    shutil.copy(FORMAT_1 / "greenfly.sqlite", tmp_path)
    before = content()
    monkeypatch.setattr(migrations, "figures", fail)
    with pytest.raises(GreenflyError, match="disk is full"):
        Service(tmp_path)
    assert content() == before
