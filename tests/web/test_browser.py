"""The main journeys, on a phone's screen and on a desk's."""

import json
import shutil

import pytest
from browser import DESK
from PIL import Image
from selenium.webdriver import Keys
from server import until

from greenfly.images.sample import SAMPLE_PATH

NAME = "<img src=x onerror=alert(1)>"
DRAWN = "return document.querySelector('canvas').toDataURL()"


def on_screen(page, photo, x, y):
    area = page.js("return arguments[0].getBoundingClientRect().toJSON()", page.find("canvas[data-shown]"))
    scale = min(area["width"] / photo["width"], area["height"] / photo["height"])
    return (
        area["x"] + area["width"] / 2 + (x - photo["width"] / 2) * scale,
        area["y"] + area["height"] / 2 + (y - photo["height"] / 2) * scale,
    )


def test_a_first_count_and_its_review(page, server):
    page.upload("input[capture=environment]", SAMPLE_PATH)
    page.see("aphids", ".total strong")
    photo = server.api.get("/photos/1").json()
    count, (x1, y1, x2, y2, _) = photo["count"], photo["boxes"][0]

    def shows(number):
        page.see(f"{number} aphids", ".total strong")
        page.gone(".saved", "Saving")
        assert server.api.get("/photos/1").json()["count"] == number

    page.press("Add")
    page.tap(*on_screen(page, photo, 5, 5))
    shows(count + 1)
    page.press("Undo")
    shows(count)
    first = on_screen(page, photo, (x1 + x2) / 2, (y1 + y2) / 2)
    page.press("Remove")
    page.tap(*first)
    shows(count - 1)
    page.keys("z")
    shows(count)
    page.press("mummy")
    page.tap(*first)
    shows(count - 1)

    page.keys("r")
    half, height = photo["width"] / 2, photo["height"]
    page.drag(*(on_screen(page, photo, *corner) for corner in ((1, 1), (half, 1), (half, height - 1), (1, height - 1))))
    shows(sum(box[0] + box[2] < 2 * half and box[4] == "aphid" for box in photo["boxes"][1:]))
    assert page.fits()

    before = page.js(DRAWN)
    page.keys("+")
    until(lambda: page.js(DRAWN) != before)
    page.press("Mark as checked")
    page.see("Take a photo")
    page.press("Photos")
    page.find(".badge .icon")

    page.press("", "a.photo")
    page.press("Tags and deleting")
    page.press("Delete photo")
    page.see("No photos yet")
    page.press("Undo")
    page.find("a.photo")


def test_finding_more_like_these(page, server, network, two_colours):
    data, red = two_colours(0)
    photo = server.api.post(
        "/photos", files={"photo": ("leaf.jpg", data)}, data={"place": "North", "kind": "leaf"}
    ).json()
    page.go("/#/review?id=1")

    def shows(number):
        until(lambda: page.all("button", f"red aphid {number}") or page.all("button", f"red aphid{number}"))
        page.see("Saved", ".saved")
        assert server.api.get("/photos/1").json()["by_label"]["red aphid"] == number

    page.press("+ New")
    page.fill("Name", "Red aphid")
    page.keys(Keys.ENTER)
    page.see("adds to the aphid count.")
    page.gone(".shield")
    for point in red[:3]:
        page.tap(*on_screen(page, photo, *point))
    shows(3)
    page.press("Find more like these")
    shows(6)
    page.see("12 aphids", ".total strong")
    page.press("Undo")
    shows(3)
    page.gone("button", "Keep for place")

    # The model is sure of rendered aphids, so the answer is given doubts: a find that counts, and one that fell short.
    def with_doubts(content):
        answer = json.loads(content)
        counted = next(box for box in answer["changes"]["boxes"] if box[4] == "aphid")
        return json.dumps(answer | {"doubtful": [counted, [2, 2, 20, 24, "red aphid"]]}).encode()

    network.rewrite("/more$", with_doubts)
    page.press("Find more like these")
    until(lambda: len(page.all(".doubt")) == 2)
    assert page.fits()
    page.press("Yes, red aphid")
    shows(7)
    page.press("No aphid")
    page.gone(".doubt")
    page.press("Keep for place")
    page.press("Show")
    page.see("4 red aphid, 1 removed", ".lessons")
    page.see("red aphid", ".kinds")
    assert page.fits()
    page.press("Forget")
    page.gone(".lessons")


def test_from_a_batch_to_a_decision(page, server, leaves, tmp_path):
    (tmp_path / "broken.jpg").write_bytes(b"words")
    page.fill("Place", NAME)
    page.press("Leaf")
    page.upload("input[multiple]", *(leaf.photo for leaf in leaves[:12]), tmp_path / "broken.jpg")
    page.see("Counted 12 photos")
    page.see("broken.jpg: it is not a photo")
    page.press("Log it without a photo")
    page.see("Logged a clean leaf")
    assert page.fits()

    page.press("Trends")
    page.press(NAME, "h2 a")
    page.see("Set a threshold", ".trend .verdict")
    page.fill("Rule", "My own, as for pepper")
    page.fill("threshold", "5")
    page.fill("On each", "plant")
    page.press("Save")
    page.see("The threshold is for whole plants", "section.trend")
    until(lambda: page.js("return scrollY") == 0)  # Saving scrolls up.
    page.gone(".shield")
    page.fill("Rule", "sorghum")
    page.press("Save")
    page.see("Wait", ".trend .verdict")
    until(lambda: page.js("return scrollY") == 0)
    page.see("on 13 leaves", "section.trend")
    page.see("Gordy", "section.trend")
    page.press("Log it")
    page.see("since the spray", "section.trend")
    page.find(".chart svg")
    assert page.fits()

    page.press("Model")
    page.find("button:disabled", "Learn from my corrections")
    assert page.fits()


def test_a_clean_leaf_is_not_dated_apart_from_its_visit_and_a_held_key_checks_nothing(page, server, leaves, tmp_path):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2020:06:04 09:12:40"
    Image.open(leaves[0].photo).save(tmp_path / "old.jpg", exif=exif)
    page.press("Leaf")
    page.upload("input[multiple]", tmp_path / "old.jpg")
    held = "arguments[0].dispatchEvent(new KeyboardEvent('keydown', { key: 'Enter', repeat: true, bubbles: true }))"
    page.aim("Mark as checked")
    page.js(held, page.find("canvas[data-shown]"))
    page.press("Back to the camera")
    page.gone(".review, .shield")
    page.press("Log it without a photo")
    page.see("Your last photo here is from 4 Jun 2020")
    page.gone(".shield")
    page.fill("Date", "2020-06-04")
    page.press("Log it without a photo")
    until(lambda: len(server.api.get("/photos").json()["photos"]) == 2)
    rows = server.api.get("/photos").json()["photos"]
    assert [(row["day"], row["checked"]) for row in rows] == [("2020-06-04", True), ("2020-06-04", False)]


def test_a_folder_is_tagged_by_pattern_and_a_line_gives_a_scale(page, server, leaves, tmp_path):
    if page.engine == "webkit":
        pytest.skip("choosing a folder through WebKit's driver opens no dialog")
    for leaf, name in zip(leaves, ("2026-06-01/North/a.jpg", "2026-06-08/South/a.jpg", "stray.jpg"), strict=False):
        (tmp_path / "round" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(leaf.photo, tmp_path / "round" / name)
    page.resize(DESK)
    page.upload("input[webkitdirectory]", tmp_path / "round")
    page.fill("Pattern", "{date}/{place}/*")
    page.see("round/stray.jpg", "dialog details")
    page.see("South · 2026-06-08", "dialog")
    assert page.fits()
    page.press("Count 2 photos")
    page.see("Counted 2 photos")
    photos = server.api.get("/photos").json()["photos"]
    assert {(photo["day"], photo["place"]) for photo in photos} == {("2026-06-01", "North"), ("2026-06-08", "South")}

    page.go("/#/review?id=1")
    page.press("Scale")
    page.drag(*(on_screen(page, photos[0], *point) for point in ((20, 20), (100, 80), (180, 140))))
    page.fill("Length in millimetres", "20")
    page.press("Set the scale")
    page.see("per cm² on 4.9", ".measured")
    assert server.api.get("/photos/1").json()["px_per_mm"] == pytest.approx(10, rel=0.01)


def test_a_trial_and_a_logger_file(page, server, tmp_path):
    for place, counts in {NAME: (12, 6), "South": (10, 20)}.items():
        for day, count in zip(("2026-06-01", "2026-06-08"), counts, strict=True):
            server.api.post("/counts", json={"place": place, "kind": "leaf", "day": day, "count": count})
    page.press("Trials")
    page.press("New trial")
    page.fill("Name", "June")
    for place, treatment in ((NAME, "soap"), ("South", "Water")):
        page.press(place, "label")
        page.fill(f"Treatment of {place}", treatment)
    page.fill("control", "Water")
    page.press("Save")
    page.see("75% soap: 12 → 6 Water: 10 → 20", ".trial .fact")
    assert page.fits()

    page.go("/#/place?name=South")
    (tmp_path / "log.csv").write_text("time,TempF\n2026-06-01,50\n2026-06-02,50")
    page.upload("input[name=file]", tmp_path / "log.csv")
    page.press("Add readings")
    page.see("12.0 degree-days")
    page.press("Remove")
    page.see("Add a logger's CSV")
