"""The main journeys in Chromium, on a phone's screen and on a desk's."""

import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from greenfly.images.sample import SAMPLE_PATH

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
SCREENS = {
    "phone": {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True},
    "desk": {"viewport": {"width": 1280, "height": 800}},
}
NAME = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(params=SCREENS)
def page(request, browser, serving, tmp_path):
    with (
        serving(tmp_path / "store") as (address, _),
        browser.new_context(base_url=address, **SCREENS[request.param]) as context,
    ):
        faults = []
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("request", lambda asked: asked.url.startswith(address) or faults.append(asked.url))
        page = context.new_page()
        page.goto("/")
        yield page
        assert faults == []


def press(page, title):
    page.get_by_role("button", name=title).first.click()


def on_screen(page, photo, x, y):
    area = page.locator("canvas[data-shown]").bounding_box()
    scale = min(area["width"] / photo["width"], area["height"] / photo["height"])
    return (
        area["x"] + area["width"] / 2 + (x - photo["width"] / 2) * scale,
        area["y"] + area["height"] / 2 + (y - photo["height"] / 2) * scale,
    )


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_first_count_and_its_review(page):
    with page.expect_file_chooser() as chooser:
        page.get_by_text("Take a photo").click()
    assert chooser.value.element.get_attribute("capture") == "environment"
    chooser.value.set_files(SAMPLE_PATH)
    total = page.locator(".total strong")
    expect(total).to_contain_text("aphids")
    photo = page.request.get("/api/photos/1").json()
    count, (x1, y1, x2, y2, _) = photo["count"], photo["boxes"][0]
    tap = page.touchscreen.tap if page.viewport_size["width"] < 500 else page.mouse.click

    def shows(number):
        expect(total).to_contain_text(f"{number} aphids")
        expect(page.locator(".saved")).not_to_contain_text("Saving")
        assert page.request.get("/api/photos/1").json()["count"] == number

    tap(*on_screen(page, photo, 5, 5))
    shows(count + 1)
    press(page, "Undo")
    shows(count)
    first = on_screen(page, photo, (x1 + x2) / 2, (y1 + y2) / 2)
    tap(*first)
    shows(count - 1)
    page.keyboard.press("z")
    shows(count)
    press(page, "mummy")
    page.get_by_role("button", name="Label", exact=True).click()
    tap(*first)
    shows(count - 1)

    page.keyboard.press("r")
    half, height = photo["width"] / 2, photo["height"]
    page.mouse.move(*on_screen(page, photo, 1, 1))
    page.mouse.down()
    for corner in ((half, 1), (half, height - 1), (1, height - 1)):
        page.mouse.move(*on_screen(page, photo, *corner))
    page.mouse.up()
    shows(sum(box[0] + box[2] < 2 * half and box[4] == "aphid" for box in photo["boxes"][1:]))
    assert fits(page)

    before = page.locator("canvas").screenshot()
    page.mouse.wheel(0, -400)
    page.keyboard.press("+")
    assert page.locator("canvas").screenshot() != before
    press(page, "Mark as checked")
    expect(page.locator(".badge .icon")).to_be_visible()

    page.locator("a.photo").click()
    press(page, "Tags and deleting")
    press(page, "Delete photo")
    expect(page.get_by_text("No photos yet")).to_be_visible()
    press(page, "Undo")
    expect(page.locator("a.photo")).to_have_count(1)


@pytest.mark.parametrize("page", ["phone"], indirect=True)
def test_finding_more_like_these(page, two_colours):
    data, red = two_colours(0)
    sent = {"photo": {"name": "leaf.jpg", "mimeType": "image/jpeg", "buffer": data}, "place": "North", "kind": "leaf"}
    photo = page.request.post("/api/photos", multipart=sent).json()
    page.goto("/#/review?id=1")

    def shows(number):
        expect(page.get_by_role("button", name="red aphid").first.locator("b")).to_have_text(str(number))
        expect(page.locator(".saved")).to_have_text("Saved")
        assert page.request.get("/api/photos/1").json()["by_label"]["red aphid"] == number

    press(page, "+ New")
    page.get_by_label("Name").fill("Red aphid")
    page.keyboard.press("Enter")
    expect(page.get_by_text("adds to the aphid count.").last).to_be_visible()
    page.get_by_role("button", name="Label", exact=True).click()
    for point in red[:3]:
        page.mouse.click(*on_screen(page, photo, *point))
    shows(3)
    press(page, "Find more like these")
    shows(6)
    expect(page.locator(".total strong")).to_have_text("12 aphids")
    press(page, "Undo")
    shows(3)
    expect(page.get_by_role("button", name="Keep for place")).to_be_hidden()

    # The model is sure of rendered aphids, so the answer is given doubts: a find that counts, and one that fell short.
    def with_doubts(route):
        answer = route.fetch().json()
        counted = next(box for box in answer["changes"]["boxes"] if box[4] == "aphid")
        route.fulfill(json=answer | {"doubtful": [counted, [2, 2, 20, 24, "red aphid"]]})

    page.route("**/more", with_doubts)
    press(page, "Find more like these")
    expect(page.locator(".doubt")).to_have_count(2)
    assert fits(page)
    press(page, "Yes, red aphid")
    shows(7)
    press(page, "No aphid")
    expect(page.locator(".doubt")).to_have_count(0)
    press(page, "Keep for place")
    page.get_by_role("button", name="Show", exact=True).click()
    expect(page.locator(".lessons")).to_contain_text("4 red aphid, 1 removed")
    expect(page.locator(".kinds")).to_contain_text("red aphid")
    assert fits(page)
    press(page, "Forget")
    expect(page.locator(".lessons")).to_be_hidden()


def test_from_a_batch_to_a_decision(page, leaves, tmp_path):
    (tmp_path / "broken.jpg").write_bytes(b"words")
    page.get_by_label("Place").fill(NAME)
    page.get_by_text("Leaf", exact=True).click()
    page.locator("input[multiple]").set_input_files([*(leaf.photo for leaf in leaves[:12]), tmp_path / "broken.jpg"])
    expect(page.get_by_text("Counted 12 photos")).to_be_visible()
    expect(page.get_by_text("broken.jpg: it is not a photo")).to_be_visible()
    press(page, "Log it without a photo")
    expect(page.get_by_text("Logged a clean leaf")).to_be_visible()
    assert fits(page)

    page.get_by_role("link", name="Trends").click()
    page.get_by_role("heading", name=NAME).click()
    expect(page.locator(".trend .verdict")).to_have_text("Set a threshold")
    page.get_by_label("Rule").select_option(label="My own, as for pepper")
    page.locator("input[name=threshold]").fill("5")
    page.get_by_label("On each").select_option("plant")
    press(page, "Save")
    expect(page.locator("section.trend")).to_contain_text("The threshold is for whole plants")
    page.get_by_label("Rule").select_option("sorghum")
    press(page, "Save")
    expect(page.locator(".trend .verdict")).to_have_text("Wait")
    expect(page.locator("section.trend")).to_contain_text("on 13 leaves")
    expect(page.locator("section.trend")).to_contain_text("Gordy")
    press(page, "Log it")
    expect(page.locator("section.trend")).to_contain_text("since the spray")
    expect(page.locator(".chart svg")).to_be_visible()
    assert fits(page)

    page.get_by_role("link", name="Model").click()
    expect(page.get_by_role("button", name="Learn from my corrections")).to_be_disabled()
    page.goto("/#/photos?view=audit")
    press(page, "Draw 20 photos")
    expect(page.get_by_text("0 of 12 checked")).to_be_visible()
    assert fits(page)

    other = page.context.new_page()
    for tab in (page, other):
        tab.goto("/#/review?id=1")
        tab.locator("canvas[data-shown]").wait_for()
    page.locator("canvas").click()
    expect(page.locator(".saved")).to_have_text("Saved")
    other.locator("canvas").click()
    expect(other.locator(".problem")).to_contain_text("changed elsewhere")


def test_a_clean_leaf_is_not_dated_apart_from_its_visit_and_a_held_key_checks_nothing(page, leaves, tmp_path):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2020:06:04 09:12:40"
    Image.open(leaves[0].photo).save(tmp_path / "old.jpg", exif=exif)
    page.get_by_text("Leaf", exact=True).click()
    page.locator("input[multiple]").set_input_files(tmp_path / "old.jpg")
    page.locator("canvas[data-shown]").wait_for()
    page.locator("canvas").dispatch_event("keydown", {"key": "Enter", "repeat": True})
    press(page, "Back to the list")
    page.get_by_role("link", name="Count", exact=True).click()
    press(page, "Log it without a photo")
    expect(page.get_by_text("Your last photo here is from 4 Jun 2020")).to_be_visible()
    page.get_by_label("Date").fill("2020-06-04")
    press(page, "Log it without a photo")
    expect(page.get_by_text("Logged a clean leaf")).to_be_visible()
    rows = page.request.get("/api/photos").json()["photos"]
    assert [(row["day"], row["checked"]) for row in rows] == [("2020-06-04", True), ("2020-06-04", False)]


def test_a_folder_is_tagged_by_pattern_and_a_line_gives_a_scale(page, leaves, tmp_path):
    for leaf, name in zip(leaves, ("2026-06-01/North/a.jpg", "2026-06-08/South/a.jpg", "stray.jpg"), strict=False):
        (tmp_path / "round" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(leaf.photo, tmp_path / "round" / name)
    page.locator("input[webkitdirectory]").set_input_files(tmp_path / "round")
    page.get_by_label("Pattern").fill("{date}/{place}/*")
    expect(page.locator("dialog details")).to_contain_text("round/stray.jpg")
    expect(page.locator("dialog")).to_contain_text("South · 2026-06-08")
    assert fits(page)
    press(page, "Count 2 photos")
    expect(page.get_by_text("Counted 2 photos")).to_be_visible()
    photos = page.request.get("/api/photos").json()["photos"]
    assert {(photo["day"], photo["place"]) for photo in photos} == {("2026-06-01", "North"), ("2026-06-08", "South")}

    page.goto("/#/review?id=1")
    press(page, "Scale")
    page.mouse.move(*on_screen(page, photos[0], 20, 20))
    page.mouse.down()
    page.mouse.move(*on_screen(page, photos[0], 180, 140), steps=4)
    page.mouse.up()
    page.get_by_label("Length in millimetres").fill("20")
    press(page, "Set the scale")
    expect(page.locator(".measured")).to_contain_text("per cm² on 4.9")
    assert page.request.get("/api/photos/1").json()["px_per_mm"] == pytest.approx(10, rel=0.01)


@pytest.mark.parametrize("page", ["phone"], indirect=True)
def test_a_trial_and_a_logger_file(page):
    for place, counts in {NAME: (12, 6), "South": (10, 20)}.items():
        for day, count in zip(("2026-06-01", "2026-06-08"), counts, strict=True):
            page.request.post("/api/counts", data={"place": place, "kind": "leaf", "day": day, "count": count})
    page.get_by_role("link", name="Trials").click()
    press(page, "New trial")
    page.get_by_label("Name", exact=True).fill("June")
    for place, treatment in ((NAME, "soap"), ("South", "Water")):
        page.get_by_role("checkbox", name=place).check()
        page.get_by_label(f"Treatment of {place}").fill(treatment)
    page.locator("[name=control]").select_option("Water")
    press(page, "Save")
    expect(page.locator(".trial .fact")).to_contain_text("75%soap: 12 → 6Water: 10 → 20")
    assert fits(page)

    page.goto("/#/place?name=South")
    log = b"time,TempF\n2026-06-01,50\n2026-06-02,50"
    page.get_by_label("Logger file").set_input_files({"name": "log.csv", "mimeType": "text/csv", "buffer": log})
    press(page, "Add readings")
    expect(page.get_by_text("12.0 degree-days")).to_be_visible()
    press(page, "Remove")
    expect(page.get_by_text("Add a logger's CSV")).to_be_visible()
