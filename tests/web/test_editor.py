"""Correcting a colony with fingers, a mouse and keys."""

import time

import numpy as np
import pytest
from browser import DESK, PHONE, SIDEWAYS, SMALL
from selenium.webdriver import ActionChains, Keys
from server import Server, until

from greenfly.web.review import Review

# On a photo of 256 x 192 pixels.
LARGE, OTHER = [60, 40, 140, 100, "aphid"], [170, 120, 200, 140, "aphid"]
CANVAS = "canvas[data-shown]"
SECOND_TAP = 0.45  # seconds, after which a tap stands alone


class Editor:
    def __init__(self, page, server):
        self.page, self.api = page, server.api

    def stored(self, number=1):
        return self.api.get(f"/photos/{number}").json()

    def open(self, boxes=(LARGE, OTHER)):
        self.api.put("/photos/1/review", json={"revision": self.stored()["revision"], "boxes": boxes})
        self.page.go("/#/review?id=1")
        self.page.find(CANVAS)

    def area(self):
        return self.page.js("return document.querySelector('.stage canvas').getBoundingClientRect().toJSON()")

    def at(self, x, y):
        """On the screen, while the whole photo is shown."""
        area = self.area()
        scale = min(area["width"] / 256, area["height"] / 192)
        return area["x"] + area["width"] / 2 + (x - 128) * scale, area["y"] + area["height"] / 2 + (y - 96) * scale

    def tap(self, x, y, times=1):
        self.page.tap(*self.at(x, y), times=times)

    def drag(self, *points):
        self.page.drag(*(self.at(*point) for point in points))

    def has(self, *boxes):
        """A point stands for a tapped box."""

        def is_there(wanted, box):
            if len(wanted) == 3:
                box = [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2, box[4]]
            return list(box) == pytest.approx(list(wanted), abs=1.5)

        def agrees():
            stored = self.stored()["boxes"]
            return len(stored) == len(boxes) and all(any(is_there(one, box) for box in stored) for one in boxes)

        until(agrees, lambda: f"{self.stored()['boxes']} are not {boxes}", 10)

    def tapped(self):
        """The boxes whose size teaches and measures nothing."""
        return Review(list(map(tuple, self.stored()["boxes"]))).after([]).tapped

    def marked(self):
        """How many of the canvas's pixels have the colour of an aphid's mark."""
        return self.page.js("""
        return new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))).then(() => {
          const canvas = document.querySelector(".stage canvas");
          const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
          return new Uint32Array(data.buffer).filter((pixel) => pixel === 0xfff23dff).length;
        })""")

    def pinch(self, one, other):
        if self.page.has_touch:
            return self.page.pinch(one, other)
        # WebKit's driver has no fingers.
        script = """
        const send = (type, step) => [...arguments].forEach((path, finger) => document.querySelector(".stage canvas")
          .dispatchEvent(new PointerEvent(type, { bubbles: true, pointerType: "touch", pointerId: 7 + finger,
            isPrimary: !finger, clientX: path.at(step)[0], clientY: path.at(step)[1] })));
        send("pointerdown", 0), send("pointermove", -1), send("pointerup", -1);
        """
        return self.page.js(script, one, other)


@pytest.fixture(scope="module")
def server(tmp_path_factory, leaves):
    """One for all these tests, since each gives the first photo a review of its own."""
    server = Server(tmp_path_factory.mktemp("editor") / "store")
    server.start()
    server.api.post("/photos", files={"photo": leaves[3].photo.read_bytes()})
    yield server
    server.kill()


@pytest.fixture
def editor(page, server):
    return Editor(page, server)


def test_adding_removing_and_relabelling_are_separate_acts(page, editor):
    editor.open()
    page.press("Add")
    editor.tap(120, 80)
    page.press("Remove")
    editor.has(LARGE, OTHER, (120, 80, "aphid"))
    editor.tap(20, 170)
    editor.tap(120, 80)
    editor.has(LARGE, OTHER)
    page.press("Undo")
    editor.has(LARGE, OTHER, (120, 80, "aphid"))
    page.press("Redo")
    editor.has(LARGE, OTHER)

    page.press("Add")
    page.press("mummy")
    editor.tap(185, 130)
    page.press("Add")
    editor.tap(3, 100)
    page.press("Dots")
    editor.has(LARGE, [*OTHER[:4], "mummy"], (3, 100, "mummy"))
    dots = editor.marked()
    page.press("Dots")
    assert 0 < 5 * dots < editor.marked()

    # At the edge and after a move, it is still only a tap.
    page.press("Box")
    editor.tap(3, 100)
    editor.drag((3, 100), (20, 130), (33, 150))
    editor.has(LARGE, [*OTHER[:4], "mummy"], (33, 150, "mummy"))
    assert len(editor.tapped()) == 1


def test_boxes_and_regions_are_drawn_on_a_phone_held_sideways(page, editor):
    editor.open()
    for size, least in ((SMALL, 230), (PHONE, 500), (DESK, 700), (SIDEWAYS, 390)):
        page.resize(size)
        assert editor.area()["height"] >= least
        buttons = "[...document.querySelectorAll('.tool, .finish button')].map((each) => each.getBoundingClientRect())"
        assert page.js(f"return {buttons}.every(({{ right, bottom }}) => right <= innerWidth && bottom <= innerHeight)")
    page.press("Box")
    editor.drag((80, 50), (90, 60), (110, 80))
    drawn = [80, 50, 110, 80, "aphid"]
    editor.has(LARGE, OTHER, drawn)
    editor.tap(185, 130)
    editor.drag((185, 130), (200, 150), (254, 150))
    editor.has(LARGE, drawn, [226, 140, 256, 160, "aphid"])
    editor.drag((224, 138), (210, 120), (204, 108))
    editor.has(LARGE, drawn, [206, 110, 256, 160, "aphid"])
    assert editor.tapped() == []  # though two are square to the eye

    page.press("Region")
    editor.drag((10, 20), (80, 21), (150, 20))
    page.see("next to nothing")
    editor.drag((10, 20), (70, 75), (150, 110))
    region = until(lambda: editor.stored()["region"])
    assert region == [pytest.approx(corner, abs=1) for corner in ([10, 20], [150, 20], [150, 110], [10, 110])]
    page.see("2 aphids in the region")
    page.press("Part")
    editor.drag((10, 20), (150, 20), (80, 150), (12, 30))
    assert len(until(lambda: editor.stored()["checked_regions"])[0]) == 4


def test_a_double_tap_and_a_pinch_zoom_and_change_nothing(page, editor):
    page.new_tab()  # After a driven pinch, Chromium sends a tab's later pages clicks but no touches.
    editor.open()
    revision, whole = editor.stored()["revision"], editor.marked()
    for tool in ("Add", "Remove", "mummy"):
        page.press(tool)
        editor.tap(100, 70, times=2)
        assert editor.marked() > 1.5 * whole
        page.keys("0")
    page.press("Box")
    x, y = editor.at(120, 96)
    editor.pinch([(x - 30, y), (x - 40, y)], [(x + 30, y), (x + 80, y)])
    time.sleep(SECOND_TAP)
    assert editor.stored()["revision"] == revision

    # Twice as large, and the photo has followed both the pinch and a pan.
    page.press("Add")
    page.drag((x + 20, y), (x, y), (x - 20, y))
    page.tap(x - 20 + 2 * 30 * PHONE[0] / 256, y)
    editor.has(LARGE, OTHER, (150, 96, "mummy"))
    page.resize(SIDEWAYS)
    editor.marked()
    editor.tap(128, 96)
    editor.has(LARGE, OTHER, (150, 96, "mummy"), (120 + (PHONE[0] / 2 - x + 20) * 128 / PHONE[0], 96, "mummy"))


def test_a_mouse_and_keys_do_it_all(page, editor):
    page.resize(DESK)
    editor.open([OTHER])
    page.keys(f"a{Keys.SPACE}{Keys.SPACE}")
    editor.has(OTHER, (128, 96, "aphid"))
    page.keys(f"x{Keys.SPACE}e")
    editor.has(OTHER)
    ActionChains(page.driver, 0).key_down(Keys.SHIFT).send_keys(Keys.LEFT * 15, Keys.UP * 15).key_up(
        Keys.SHIFT
    ).perform()
    drawn = [112, 80, 128, 96, "aphid"]
    editor.has(OTHER, drawn)
    editor.tap(185, 130)
    editor.drag((185, 130), (175, 130), (165, 120))
    editor.has([150, 110, 180, 130, "aphid"], drawn)
    page.keys(Keys.DELETE)
    editor.has(drawn)
    page.keys("zzZ")
    editor.has([150, 110, 180, 130, "aphid"], drawn)


def test_the_first_result_is_safe_to_touch_and_no_photo_is_checked_unseen(page, editor, network, leaves):
    page.upload("input[capture]", leaves[4 + (page.engine == "webkit")].photo)
    page.find(CANVAS)
    new, following = (photo["id"] for photo in editor.api.get("/photos").json()["photos"][:2])
    editor.api.put(f"/photos/{following}/review", json={"revision": editor.stored(following)["revision"], "boxes": []})
    x1, y1, x2, y2, _ = editor.stored(new)["boxes"][0]
    editor.tap((x1 + x2) / 2, (y1 + y2) / 2)
    editor.drag((10, 10), (100, 100))
    editor.tap(5, 180)
    page.press("Take another")
    page.see("Take a photo")
    assert editor.stored(new)["revision"] == 1

    page.go(f"/#/review?view=newest&id={new}")
    button = page.aim("Mark as checked")
    unseen = network.hang(f"/photos/{following}/picture")
    page.tap(*button, times=2)
    until(lambda: unseen.hits)
    page.gone(".shield")
    page.tap(*button)
    page.keys(Keys.ENTER)
    network.mend()
    page.aim("Mark as checked")
    assert [editor.stored(number)["checked"] for number in (new, following)] == [True, False]


def test_a_dense_photo_opens_as_dots_and_boxes_stay_in_the_photo_and_of_their_kind(page, editor):
    steps = np.random.default_rng(0).uniform(-60, 300, (200, 5)).round(3).tolist()
    script = """return import("/shapes.js").then(({ tappedBox, drawnBox, movedBox }) =>
      arguments[0].map(([x, y, side, ...shift]) => {
        const photo = { width: 256, height: 192 }, [left, top] = [Math.abs(x) % 200, Math.abs(y) % 150];
        const drawn = drawnBox([left, top], [left + 30, top + 30], photo);
        return [tappedBox([x, y], side, photo), drawn].flatMap((box) => [box, movedBox(box, shift, photo)]);
      }))"""
    made = [[(*box, "aphid") for box in row] for row in page.js(script, steps)]
    boxes = [box for row in made for box in row]
    assert Review(boxes).after([]).tapped == [box for row in made for box in row[:2]]
    editor.open(boxes)
    assert set(map(tuple, editor.stored()["boxes"])) == set(boxes)
    page.find("[aria-pressed=true]", "Dots")
