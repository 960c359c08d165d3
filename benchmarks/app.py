"""Time the app as its users meet it: over HTTP on loopback, and in Chromium.

.venv/bin/python benchmarks/app.py ../shared/data/sorghum/train
"""

import argparse
import itertools
import shutil
import sqlite3
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from statistics import median

import httpx2
import numpy as np
import psutil
from harness import served
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

import greenfly
from greenfly.images.draw import encode_jpeg
from greenfly.images.read import read_photo

RECORDS, CLIENTS, BOXES = 100_000, 8, 5_000
WATCH_FRAMES = """window.gaps = []; let last = performance.now();
    (function next(now) { gaps.push(now - last); last = now; requestAnimationFrame(next) })(last)"""


def joined_photo(folder: Path) -> bytes:
    tiles = [read_photo(path).pixels for path in sorted(folder.glob("*.jpg"))[:35]]
    return encode_jpeg(np.vstack([np.hstack(tiles[row::5]) for row in range(5)])[:3000, :4000])


def milliseconds(action, times: int = 7) -> float:
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        action()
        taken.append(1000 * (time.perf_counter() - began))
    return median(taken)


def time_counting(client: httpx2.Client, photo: bytes) -> None:
    counter = greenfly.load()
    ways = lambda: counter.count(photo).to_record(), lambda: client.post("/api/count", files={"photo": photo}).json()
    library, api = np.median([[milliseconds(way, 1) for way in ways] for _ in range(15)][4:], axis=0)
    print(f"12 MP: {library:.0f} ms in Python, {api:.0f} ms through the API ({api / library:.2f} times)")


def time_browser(address: str, client: httpx2.Client, photo: bytes, folder: Path) -> None:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("--headless", "--no-sandbox", "--window-size=1280,860"):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as page:

        def find(selector: str):
            return WebDriverWait(page, 60, 0.01).until(lambda _: page.find_element("css selector", selector))

        taken = []
        for attempt in range(5):
            (folder / "photo.jpg").write_bytes(photo + bytes([attempt]))
            page.get(f"{address}#/count")
            chooser = find("input[capture]")
            began = time.perf_counter()
            chooser.send_keys(str(folder / "photo.jpg"))
            find("canvas[data-shown]")
            taken.append(time.perf_counter() - began)
        print(f"From choosing a 12 MP photo to it and its boxes on screen: {median(taken):.2f} s")
        starts = np.random.default_rng(0).uniform(0, (3970, 2970), (BOXES, 2)).tolist()
        boxes = [[x, y, x + 20, y + 20, "aphid"] for x, y in starts]
        client.put("/api/photos/5/review", json={"revision": 1, "boxes": boxes}).raise_for_status()
        page.refresh()
        canvas = find("canvas[data-shown]")
        webdriver.ActionChains(page).send_keys("+").perform()
        page.execute_script(WATCH_FRAMES)
        for marks in ("dots", "boxes"):
            pan = webdriver.ActionChains(page, duration=0).click_and_hold(canvas)
            for step in range(200):
                pan.move_to_element_with_offset(canvas, 150 * np.sin(step / 9), 100 * np.sin(step / 7))
            page.execute_script("gaps.length = 0")
            pan.release().send_keys("d").perform()
            gaps = page.execute_script("return gaps")
            print(f"Panning {BOXES:,} {marks}: frames of {median(gaps):.0f} ms, and {max(gaps):.0f} ms at worst")


def time_load(address: str, client: httpx2.Client, photo: bytes, server: psutil.Process, seconds: float) -> None:
    numbers, end, before = itertools.count(), time.monotonic() + seconds, client.get("/api/photos").json()["total"]

    def send(_: int) -> list[int]:
        statuses = []
        with httpx2.Client(base_url=address, timeout=60, trust_env=False) as own:
            while time.monotonic() < end:
                statuses.append(own.post("/api/photos", files={"photo": photo + next(numbers).to_bytes(4)}).status_code)
        return statuses

    with ThreadPoolExecutor(CLIENTS) as pool:
        running, memory = pool.map(send, range(CLIENTS)), []
        while time.monotonic() < end:
            time.sleep(0.5)
            memory.append(server.memory_info().rss / 1e6)
        statuses = [status for own in running for status in own]
    stored = client.get("/api/photos").json()["total"] - before
    peaks = ", ".join(f"{part.max():.0f}" for part in np.array_split(memory, 4))
    print(
        f"{CLIENTS} clients: {len(statuses)} sent, {statuses.count(201)} confirmed, {stored} stored; peak MB: {peaks}"
    )


def time_lists(client: httpx2.Client, store: Path, places: int) -> None:
    rng = np.random.default_rng(0)
    days = [str(date(2026, 1, 1) + timedelta(4 * visit)) for visit in range(50)]
    counts = enumerate(rng.poisson(20, RECORDS).tolist())
    rows = [(f"{places}-{n}", days[n * 50 // RECORDS], f"plot {n % places}", count, count, n) for n, count in counts]
    with closing(sqlite3.connect(store / "greenfly.sqlite")) as connection, connection:
        connection.execute("DELETE FROM photos WHERE name = 'record'")
        connection.executemany(
            """INSERT INTO photos (digest, day, place, count, insects, doubt, name, kind, unit, treatment, picked,
            model, by_label) VALUES (?1, ?2, ?3, ?4, ?5, ?6, 'record', 'leaf', '', '', 0, 'a model',
            json_object('aphid', ?4, 'insect', 0))""",
            rows,
        )
    for path in ("photos", "photos?view=uncertain", "photos?place=plot 0", "places", "trend?place=plot 0", "trends"):

        def change_and_ask(path: str = path) -> None:
            client.post("/api/counts", json={"place": "plot 0", "kind": "leaf"})
            client.get(f"/api/{path}").raise_for_status()

        print(f"{RECORDS:,} records in {places} places, /api/{path}: {milliseconds(change_and_ask, 5):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of at least 35 photos of 640 px")
    parser.add_argument("--seconds", type=float, default=60, help="of uploading by several clients")
    arguments = parser.parse_args()
    photo = joined_photo(arguments.photos)
    with tempfile.TemporaryDirectory() as scratch, served(Path(scratch)) as (address, client, server):
        time_counting(client, photo)
        time_browser(address, client, photo, Path(scratch))
        time_load(address, client, photo, server, arguments.seconds)
        for places in (40, 1):
            time_lists(client, Path(scratch), places)


if __name__ == "__main__":
    main()
