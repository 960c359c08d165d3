"""Tags can be seen and mended, and summaries say what is so."""

from browser import SMALL
from PIL import Image
from server import until


def stored(server, *names, view="newest"):
    rows = server.api.get("/photos", params={"view": view}).json()["photos"]
    return [tuple(row[name] for name in names) for row in reversed(rows)]


def test_the_tags_in_force_and_a_batchs_summary(page, server, leaves, tmp_path):
    Image.new("RGB", (256, 192)).save(tmp_path / "dark.jpg")
    for name, value in (("Place", "North"), ("Date", "2026-06-04"), ("unit", "B1")):
        page.fill(name, value)
    page.press("Board", ".choices label")
    assert page.text(".tagbar").splitlines() == ["North", "Board", "Name: B1", "4 Jun 2026"]
    page.upload("input[capture]", leaves[0].photo)
    page.see("in all", ".measured")
    page.back()
    page.see("More of B1")
    page.upload("input[multiple]", leaves[0].photo, leaves[1].photo, tmp_path / "dark.jpg")
    for text in ("Counted 1 photo of 3", "Here already: 1", "Too poor to count: 1", "Take it again in more light"):
        page.see(text, ".results")
    assert page.fits()
    assert stored(server, "day", "unit") == [("2026-06-04", "B1"), ("2026-06-04", ""), ("2026-06-04", "")]

    server.api.delete("/photos/1")
    page.go("/#/review?id=1")
    page.see("is deleted")
    page.js("localStorage.tags = JSON.stringify({ ...JSON.parse(localStorage.tags), since: '2020-01-01' })")
    page.back()
    page.see("Deleted since: 1")
    assert page.text(".tagbar").splitlines() == ["North", "Board", "Photo's date"]


def test_retagging_renaming_and_erasing(page, server, leaves):
    server.api.post("/photos", files={"photo": ("a.jpg", leaves[0].photo.read_bytes())}, data={"place": "Nrth"})
    for place, unit in (("North", "1"), ("Nrth", "2")):
        server.api.post("/counts", json={"place": place, "kind": "leaf", "unit": unit})
    page.go("/#/photos")
    page.resize(SMALL)
    page.press("Select")
    assert page.fits()
    page.press("All shown")
    page.press("Change tags")
    page.see("Tags of 3 records")
    page.fill("Treatment", "soap")
    page.fill("Date", "2026-06-04")
    page.press("Save")
    page.see("soap", ".caption")
    assert stored(server, "place", "unit") == [("Nrth", ""), ("North", "1"), ("Nrth", "2")]
    assert set(stored(server, "day", "treatment")) == {("2026-06-04", "soap")}

    page.press("", "a.photo")
    page.press("Tags and deleting")
    page.see("Tags of a.jpg", "dialog")
    page.back()
    page.gone("dialog")
    page.press("Tags and deleting")
    page.fill("Place", "north")
    page.press("Save")
    page.see("North", ".name")
    page.back()
    page.find("a.photo")

    page.go("/#/place?name=Nrth")
    page.press("Rename")
    page.fill("New name", "North")
    page.press("Rename", "dialog button")
    page.see("Join the two")
    page.gone(".shield")
    page.press("Join the two")
    page.see("North", "h1")
    assert set(stored(server, "place")) == {("North",)}

    server.api.delete("/photos/1")
    page.go("/#/photos?view=deleted")
    page.press("Delete for good", ".photo button")
    page.press("Erase")
    until(lambda: server.api.get("/photos/1").status_code == 404)
    page.see("Nothing is deleted")

    page.press("Newest")
    page.press("Tags", ".photo button")
    page.fill("Treatment", "oil")
    server.api.delete("/photos/3"), server.api.post("/erase", json={"ids": [3]})
    page.press("Save")
    page.see("There is no photo 3", "dialog [role=alert]")
