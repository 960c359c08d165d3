"""The queue, in real browsers, with a killed server, a cut network, lost answers and double taps."""

from server import until

SHORT_WAITS = "const real = setTimeout; setTimeout = (run, ms) => real(run, ms >= 8000 ? ms / 20 : ms);"
CAMERA, CHOOSER = "input[capture]", "input[multiple]"


def stored(server, **query):
    return server.api.get("/photos", params=query).json()["photos"]


def add(server, leaf):
    return server.api.post("/photos", files={"photo": leaf.photo.read_bytes()}, data={"place": "North"}).json()


def log_leaves(server, number):
    for _ in range(number):
        server.api.post("/counts", json={"place": "North", "kind": "leaf"})


def choose_leaves(page):
    page.js("localStorage.tags = JSON.stringify({ place: 'North', kind: 'leaf' })")
    page.go()
    page.find(".drop")


def open_review(page, number):
    page.go(f"/#/review?id={number}")
    page.find("canvas[data-shown]")
    page.keys("a")


def mark(page, photo, x, y):
    area = page.js("return document.querySelector('canvas[data-shown]').getBoundingClientRect().toJSON()")
    scale = min(area["width"] / photo["width"], area["height"] / photo["height"])
    before = page.text(".total strong")
    page.tap(
        area["x"] + area["width"] / 2 + (x - photo["width"] / 2) * scale,
        area["y"] + area["height"] / 2 + (y - photo["height"] / 2) * scale,
    )
    until(lambda: page.text(".total strong") != before)


def test_photos_outlast_a_killed_server_and_a_reload(page, server, network, leaves, tmp_path):
    page.find(".drop")
    server.kill()
    for leaf in leaves[:3]:
        page.upload(CAMERA, leaf.photo)
    page.see("3 waiting", ".waiting")
    until(lambda: len(page.all(".waiting img")) == 3)
    page.reload()  # which gives no page
    network.refuse("POST /api/photos", float("inf"))
    server.start()
    page.go()
    page.see("3 waiting", ".waiting")
    page.new_tab()
    page.see("3 waiting", ".waiting")
    network.mend()
    page.gone(".waiting")
    assert sorted(photo["name"] for photo in stored(server)) == ["00.jpg", "01.jpg", "02.jpg"]

    # A kill in the middle of a batch, of which one is no photo.
    (tmp_path / "notes.jpg").write_text("no photo")
    network.delay(0.2, "POST /api/photos")
    page.upload(CHOOSER, *(leaf.photo for leaf in leaves[3:9]), tmp_path / "notes.jpg")
    until(lambda: len(stored(server)) > 4)
    server.kill()
    page.press("waiting", ".waiting")
    page.see("08.jpg", "dialog")
    server.start()
    page.see("notes.jpg", "dialog p.danger")
    until(lambda: len(stored(server)) == 9)
    page.reload()
    page.press("1 refused")
    page.press("Discard")
    page.press("Discard it")
    page.gone(".waiting")


def test_edits_outlast_a_cut_and_merge(page, server, network, leaves):
    photo = add(server, leaves[0])
    count, path = photo["count"], f"/photos/{photo['id']}"
    open_review(page, photo["id"])
    network.cut()
    for x in (20, 120, 220):
        mark(page, photo, x, 100)
    page.see("Waiting to be sent", ".saved")
    page.back()
    page.see("waiting", ".waiting")
    network.mend()
    until(lambda: server.api.get(path).json()["count"] == count + 3)

    # A lost answer, and then new tags from elsewhere.
    open_review(page, photo["id"])
    lost = network.drop_answer("^PUT")
    mark(page, photo, 60, 180)
    until(lambda: lost.hits)
    server.api.put(f"{path}/tags", json={"place": "South", "day": "2024-05-01"}).raise_for_status()
    mark(page, photo, 200, 180)
    page.see("Saved", ".saved")
    assert [server.api.get(path).json()[key] for key in ("count", "place")] == [count + 5, "South"]

    # Two tabs, neither of which has seen the other's mark.
    first = page.new_tab(f"/#/review?id={photo['id']}")
    page.find("canvas[data-shown]")
    page.keys("a")
    network.cut()
    mark(page, photo, 60, 12)
    page.to_tab(first)
    mark(page, photo, 200, 12)
    network.mend()
    page.see(f"{count + 7} aphids", ".total strong")
    page.keys("z")
    until(lambda: server.api.get(path).json()["count"] == count + 6)
    assert any(x1 < 60 < x2 and y1 < 12 < y2 for x1, y1, x2, y2, _ in server.api.get(path).json()["boxes"])


def test_a_double_tap_does_it_once(page, server, network, leaves):
    choose_leaves(page)
    network.drop_answer("POST /api/counts")
    page.press("Log it without a photo", times=2)
    until(lambda: network.asked.count("POST /api/counts") > 1)
    page.gone(".waiting")
    assert len(stored(server)) == 1

    page.go("/#/place?name=North")
    page.see("What was done")
    page.press("Log it", times=2)
    page.see("Spray", ".events")
    assert len(server.api.get("/trend", params={"place": "North"}).json()["events"]) == 1

    log_leaves(server, 124)
    page.go("/#/photos")
    network.delay(0.2, "offset=")
    page.press("Show more", times=2)
    until(lambda: len(page.all(".photo")) >= 120)
    page.aim("Show more")
    assert len(page.all(".photo")) == 120
    page.press("Delete", ".photo button", times=2)
    page.see("Undo", ".toast")
    page.gone(".shield")
    assert len(stored(server, view="deleted")) == 1

    photos = [add(server, leaf) for leaf in leaves[:2]]
    open_review(page, photos[1]["id"])
    page.press("Mark as checked", times=2)
    until(lambda: page.js("return location.hash").endswith(f"id={photos[0]['id']}"))
    page.aim("Mark as checked")
    assert [photo["checked"] for photo in stored(server, limit=2)] == [True, False]


def test_no_wait_is_for_ever(page, server, network):
    choose_leaves(page)
    page.js(SHORT_WAITS)
    network.hang("POST /api/counts", times=1)
    page.press("Log it without a photo")
    until(lambda: stored(server))
    network.mend()  # The first try arrives after the second.

    # One that may have arrived is still undone.
    lost = network.drop_answer("POST /api/counts", float("inf"))
    page.press("Log it without a photo")
    until(lambda: lost.hits)
    page.press("Undo")
    network.mend()
    until(lambda: stored(server, view="deleted"))
    assert len(stored(server)) == 1

    network.refuse("GET /api/models", 2)
    network.hang("GET /api/models", 1)
    page.press("Model")
    page.see("It keeps trying")
    page.see("The bundled model")


def test_a_phone_stays_paired_until_that_is_revoked(page, server, network, leaves):
    def restart(*options):
        server.kill()
        server.start("--lan", *options)

    restart()
    page.go(f"/?token={server.token}")
    restart()
    page.reload()
    page.find(".drop")
    restart("--unpair")
    page.upload(CAMERA, leaves[0].photo)
    page.press("1 waiting")
    page.see("not paired", "dialog")
    page.go(f"/?token={server.token}")
    until(lambda: stored(server))
