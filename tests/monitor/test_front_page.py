"""The page that a report starts with."""

import base64
import html
import re
import shutil
from datetime import date, timedelta
from itertools import chain
from pathlib import Path

import numpy as np
import pytest

from greenfly.images.draw import encode_jpeg
from greenfly.images.read import read_photo
from greenfly.images.sample import render_leaf

LONG_NAME = "The long polytunnel behind the packing shed, east end"


def visit(place, days_ago, count, kind="leaf", units=20, treatment=""):
    return [f'{date.today() - timedelta(days_ago)},"{place}",{kind},{count},{treatment},'] * units


def event(place, days_ago, action):
    return [f"{date.today() - timedelta(days_ago)},{place},,,,{action}"]


def front_of(file="out/report.html"):
    return Path(file).read_text("utf-8").partition('<section class="front')[2].partition("</section>")[0]


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


@pytest.fixture
def places(cli, monkeypatch):
    """The markup of each place, by its name and in the page's order."""
    monkeypatch.setattr("greenfly.monitor.trend_report.trend_chart", lambda *_: "")  # The details' charts are slow.

    def write(*visits):
        Path("sheet.csv").write_text("\n".join(["date,place,kind,count,treatment,event", *chain(*visits)]))
        assert cli("trend", "sheet.csv", "--threshold", 10, "--out", "out").status == 0
        return {words(re.search("<h2>(.*)</h2>", own)[1]): own for own in front_of().split("<article>")[1:]}

    return write


def test_places_are_ranked_and_a_board_does_not_hide_its_leaves(places):
    boards = [visit("Clean", ago, total, "board", 1) for ago, total in ((14, 2), (7, 12), (0, 90))]
    found = places(
        visit("Clean", 0, 0), *boards, visit("Bad", 1, 40), visit("Unsure", 0, 10, units=3), visit("Worst", 0, 90)
    )
    assert list(found) == ["Worst", "Bad", "Unsure", "Clean"]
    assert words(found["Bad"]).startswith("Treat Bad Counted yesterday")
    assert words(found["Clean"]).startswith("Wait Clean Boards rising")
    assert not re.search(r"[(\[]|logarithm", words(front_of()))


def test_old_counts_give_no_fresh_advice_and_odd_dates_are_asked_about(places):
    found = places(visit("Old", 207, 20), visit("Old", 200, 90), visit("Odd", 0, 0), event("Odd", -30, "spray"))
    assert words(found["Old"]).startswith("Count again Old Counted 200 days ago")
    assert "Is its date right?" in words(found["Odd"])


def test_the_small_chart_is_to_scale(places):
    (page,) = places(visit("A", 20, 0), visit("A", 15, 20), event("A", 10, "spray"), visit("A", 0, 5)).values()
    (x0, y0), (x1, y1), (x2, y2) = np.array(re.findall(r'cx="(.*?)" cy="(.*?)"', page), float)
    threshold = float(re.search(r'class="threshold" d="M\S+ (.*?)H', page)[1])
    spray = float(re.search(r'spray</title><path d="M(\S+)', page)[1])
    assert (np.array([x1, spray]) - x0) / (x2 - x0) == pytest.approx([5 / 20, 10 / 20], abs=0.01)
    assert (np.array([y2, threshold]) - y0) / (y1 - y0) == pytest.approx([5 / 20, 10 / 20], abs=0.01)


def test_beyond_a_dozen_every_place_still_has_its_advice(places):
    found = places(*(visit(f"Bay {number}", 0, 40 + number) for number in range(200)))
    assert list(found) == [f"Bay {number}" for number in reversed(range(200))]
    assert ["<svg" in own for own in found.values()] == [True] * 12 + [False] * 188
    assert all(words(own).startswith("Treat") for own in found.values())


def test_the_worst_photo_is_of_the_last_visit_and_has_its_boxes(cli):
    for name, aphids in (("then/1", 12), ("now/1", 2), ("now/2", 7)):
        Path(f"photos/{name}").parent.mkdir(parents=True, exist_ok=True)
        Path(f"photos/{name}.jpg").write_bytes(encode_jpeg(render_leaf(448, 336, aphids, (30, 38))[0]))
    cli("count", "photos", "--out", "results")
    head, *rows = Path("results/counts.csv").read_text("utf-8").splitlines()
    dated = (f"{row},A,{date.today() - timedelta(7 * ('then' in row))}" for row in rows)
    Path("results/counts.csv").write_text("\n".join([f"{head},place,date", *dated]), "utf-8")

    def shown():
        assert cli("trend", "results/counts.csv", "--kind", "leaf", "--out", "out").status == 0
        if found := re.search(r'title="(.*?)">\s*<img src="data:image/jpeg;base64,(.*?)"', front_of()):
            red, green, blue = read_photo(base64.b64decode(found[2])).pixels.astype(int).T
            return Path(found[1]), len(found[2]) < 40_000, (np.minimum(red, blue) - green > 80).sum() > 200
        return None

    with_boxes = (Path("photos/now/2.jpg"), True, True)
    Path("photos").rename("moved")
    assert shown() == with_boxes
    shutil.rmtree("results/overlays")
    assert shown() is None
    Path("moved").rename("photos")
    assert shown() == with_boxes
    Path("photos/now/2.jpg").write_bytes(encode_jpeg(render_leaf(256, 192, 1, 20)[0]))
    assert shown() is None


def test_a_dozen_places_fit_a_sheet_and_nothing_leaves_the_screen(places, blank_page):
    asking = [
        visit(f"{LONG_NAME} {name}", ago, count, kind, 4)
        for name in "ABCDEFGHIJ"
        for ago, count, kind in ((7, 90, "board"), (0, 3, "board"), (0, 9, "leaf"))
    ]
    arms = (("Near", "control", 30), ("W" * 60, "pirimicarb at the full rate", 4))
    trial = [visit(plot, ago, n, treatment=arm) for plot, arm, after in arms for ago, n in ((7, 20), (0, after))]
    assert len(places(*asking, *trial)) == 12
    assert front_of().count('class="ask"') >= 10
    page = blank_page
    page.driver.get(Path("out/report.html").resolve().as_uri())
    page.find("h2, h3", "Efficacy")
    for width in (320, 390, 700, 980, 1100):
        page.resize((width, 800))
        assert page.fits()
        assert page.js("return [...document.querySelectorAll('.table')].every(t => t.scrollWidth <= t.clientWidth)")
    page.js("document.querySelector('.details').remove()")
    if page.engine == "chromium":  # WebKit's driver cannot print.
        for width, height in ((8.27, 11.69), (8.5, 11)):
            paper = {"paperWidth": width, "paperHeight": height}
            printed = base64.b64decode(page.driver.execute_cdp_cmd("Page.printToPDF", paper)["data"])
            assert len(re.findall(rb"/Type /Page\b", printed)) == 1
