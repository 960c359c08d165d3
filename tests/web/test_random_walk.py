"""A scout works through random faults, and the store ends up holding just what was done."""

import math
import os
import random
import time
from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from urllib.parse import quote

import pytest
from server import WRITES, until

SEEDS, STEPS = os.environ.get("WALK_SEEDS", "0").split(), int(os.environ.get("WALK_STEPS", 7))
PLACES = ("North", "Süd & <b>")
WIDTH, HEIGHT = 256, 192
CANVAS = "canvas[data-shown]"


@dataclass
class Photo:
    place: str
    marks: list | None = None
    """(x, y, label), once the scout has seen the model's."""
    checked: bool = False
    deleted: bool = False


def marks_of(boxes):
    return [((x1 + x2) / 2, (y1 + y2) / 2, label) for x1, y1, x2, y2, label in boxes]


def as_meant(mark, meant):
    """A finger is a pixel or two off."""
    return next((each for each in meant if math.dist(each[:2], mark[:2]) < 3 and each[2] == mark[2]), mark)


class Scout:
    """Each act opens its page, meets a fault, and is written down here without a look at what the app made of it."""

    def __init__(self, page, server, network, leaves, seed):
        self.page, self.server, self.network, self.unused = page, server, network, list(leaves)
        self.rng, self.visits, self.is_in_reach, self.other_tab = random.Random(seed), 0, True, None
        self.photos, self.clean, self.events = {}, Counter(), Counter()

    def deal(self, *cards):
        """Each comes once before any comes again, so that a short walk meets them all."""
        while True:
            yield from self.rng.sample(cards, len(cards))

    def walk(self, steps):
        acts = self.deal(self.take, self.log_clean, self.log_event, self.correct, self.correct, self.check, self.delete)
        self.faults = self.deal("drop", "drop", "refuse", "delay", "hang", "cut", "kill")
        moves = self.deal(self.page.back, self.reload, self.change_tab, self.mend)
        self.take()
        for _ in range(steps):
            for step in (next(acts), next(moves)):
                print(step.__name__)
                step()
        self.mend()
        self.page.go()

    def meet_fault(self, can_wait=True):
        fault = next(self.faults) if can_wait else self.rng.choice(("drop", "refuse", "delay"))
        print("  meets", fault)
        {
            "drop": self.network.drop_answer,
            "refuse": self.network.refuse,
            "delay": lambda: self.network.delay(1, WRITES, 2),
            "hang": lambda: self.network.hang(WRITES),
            "cut": self.network.cut,
            "kill": self.server.kill,
        }[fault]()
        self.is_in_reach &= fault not in ("cut", "kill")

    def mend(self):
        if not self.server.port:
            self.server.start()
        self.network.mend()
        self.is_in_reach = True

    def reload(self):
        self.page.reload()
        if not self.is_in_reach:  # That gave no page.
            self.mend()
            self.page.go()

    def change_tab(self):
        if self.other_tab:
            self.other_tab = self.page.to_tab(self.other_tab)
        else:
            self.mend()
            self.other_tab = self.page.new_tab()

    def open(self, address, selector):
        if not self.page.driver.current_url.startswith(self.page.origin) or not self.page.all("nav, .review"):
            self.mend()
            self.page.go()
        self.visits += 1
        script = "for (const old of document.querySelectorAll('main > *')) old.remove(); location.hash = arguments[0]"
        self.page.js(script, f"#/{address}&visit={self.visits}")
        self.page.find(selector)

    def press(self, title):
        self.page.gone(".shield")
        self.page.press(title, times=self.rng.choice((1, 2)))
        time.sleep(0.3)  # No hand is quicker.

    def tag(self):
        self.open("count?", "[name=place]")
        self.page.fill("place", place := self.rng.choice(PLACES))
        self.page.press("Leaf", "label")
        return place

    def take(self):
        if self.unused:
            place, files = self.tag(), [self.unused.pop().photo for _ in range(2)]
            self.meet_fault()
            self.page.upload("input[multiple]", *files)
            self.photos |= {file.name: Photo(place) for file in files}
            until(lambda: self.page.js("return import('/uploads.js').then(({ uploads }) => !uploads.unkept.length)"))

    def log_clean(self):
        place = self.tag()
        self.meet_fault()
        self.press("Log it without a photo")
        self.page.see("Logged a clean leaf")
        self.clean[place] += 1

    def log_event(self):
        name = self.rng.choice([name for name, photo in self.photos.items() if not photo.deleted])
        place, day = self.arrived(name)["place"], str(date.today() - timedelta(self.rng.randrange(3)))
        self.open(f"place?name={quote(place)}", "[name=action]")
        self.page.fill("When", day)
        self.meet_fault()
        self.press("Log it")
        self.events[place, day] += 1

    def arrived(self, name):
        self.mend()
        return until(lambda: self.rows().get(name), lambda: f"{name} never arrived:\n{self.page.text()}")

    def review(self):
        """Opens a photo that is still to be checked."""
        while not (names := [name for name, photo in self.photos.items() if not (photo.checked or photo.deleted)])[1:]:
            self.take()
        photo, number = self.photos[name := self.rng.choice(names)], self.arrived(name)["id"]
        if photo.marks is None:
            photo.marks = marks_of(self.server.api.get(f"/photos/{number}").json()["boxes"])
        self.open(f"review?id={number}", CANVAS)
        return photo

    def tap(self, tool, x, y):
        self.page.press(tool, "button")
        area = self.page.js("return arguments[0].getBoundingClientRect().toJSON()", self.page.find(CANVAS))
        scale = min(area["width"] / WIDTH, area["height"] / HEIGHT)
        left, top = area["x"] + (area["width"] - WIDTH * scale) / 2, area["y"] + (area["height"] - HEIGHT * scale) / 2
        self.page.tap(left + x * scale, top + y * scale)
        time.sleep(0.6)  # or the next would make a double tap

    def add(self, photo):
        spots = [(x, y) for x in range(25, WIDTH - 20, 10) for y in range(25, HEIGHT - 20, 10)]
        spot = max(spots, key=lambda spot: min((math.dist(spot, mark[:2]) for mark in photo.marks), default=0))
        self.tap("Add", *spot)
        photo.marks.append((*spot, "aphid"))

    def correct(self):
        """The other tab, if there is one, changes the same photo meanwhile."""
        photo = self.review()
        if self.other_tab:
            address = self.page.driver.current_url.partition("#/")[2].partition("&")[0]
            self.change_tab()
            self.open(address, CANVAS)
        self.meet_fault()
        if photo.marks:
            x, y, _ = photo.marks.pop(self.rng.randrange(len(photo.marks)))
            self.tap("Remove", x, y)
        if self.other_tab:
            self.change_tab()
        self.add(photo)

    def check(self):
        photo = self.review()
        self.meet_fault()
        self.press("Mark as checked")
        photo.checked = True

    def delete(self):
        photo = self.review()
        self.page.press("Tags and deleting")
        self.page.aim("Delete photo")
        self.meet_fault(can_wait=False)
        self.press("Delete photo")
        self.page.find(".toast", "Undo")
        photo.deleted = True

    def listed(self):
        views = (self.server.api.get("/photos", params={"view": view, "limit": 500}) for view in ("newest", "deleted"))
        return [row for view in views for row in view.json()["photos"]]

    def rows(self):
        return {row["name"]: row for row in self.listed() if row["digest"]}

    def differences(self):
        """Between what was done and what is stored."""
        api, rows = self.server.api, self.rows()
        clean = Counter(row["place"] for row in self.listed() if not row["digest"] and not row["deleted"])
        trends = {place: api.get("/trend", params={"place": place}).json() for place in PLACES}
        events = Counter((place, event["day"]) for place in PLACES for event in trends[place].get("events", []))
        pairs = [(self.clean, clean), (self.events, events), (set(self.photos), set(rows))]
        for name in self.photos.keys() & rows.keys():
            photo, row = self.photos[name], api.get(f"/photos/{rows[name]['id']}").json()
            marks = marks_of(row["boxes"])
            if photo.marks is not None:
                pairs.append((sorted(photo.marks), sorted(as_meant(mark, photo.marks) for mark in marks)))
            pairs += [((name, getattr(photo, part)), (name, row[part])) for part in ("place", "checked", "deleted")]
        return [pair for pair in pairs if pair[0] != pair[1]]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_store_ends_equal_to_what_was_done(page, server, network, leaves, seed):
    scout = Scout(page, server, network, leaves, seed)
    scout.walk(STEPS)
    is_empty = """
    const read = import("/queue.js").then(async ({ loaded, queue }) => (await loaded, !queue.items.length));
    return Promise.race([read, new Promise((resolve) => setTimeout(resolve, 8000, null))]);
    """

    def is_sent():
        # WebKit can leave a new page waiting for its storage. A scout would reload it, and must still lose nothing.
        if (answer := page.js(is_empty)) is None:
            page.close()
            page.go()
        return answer

    until(is_sent, page.text, seconds=60)
    assert scout.differences() == []
