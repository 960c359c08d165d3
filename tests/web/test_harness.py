"""The faults that the browser tests rely on are real, in both engines."""

from browser import DESK, PHONE, SIDEWAYS, SMALL
from server import until

LOG = """return fetch("/api/counts", { method: "POST", headers: { "Content-Type": "application/json" },
  body: JSON.stringify({ place: "North", kind: "leaf" }) }).then((answer) => answer.ok, () => "lost")"""


def test_faults_and_screens(page, server, network):
    assert page.js("return isSecureContext") is False
    network.drop_answer()
    assert page.js(LOG) == "lost"
    network.cut()
    assert page.js(LOG) == "lost"
    network.mend()
    server.kill()
    assert page.js(LOG) == "lost"
    server.start()
    assert len(server.api.get("/photos").json()["photos"]) == 1
    page.js("setTimeout(() => { throw new Error('seen'); })")
    until(lambda: network.errors).clear()
    for size in (SIDEWAYS, DESK, PHONE, SMALL):
        page.resize(size)
        assert page.js(f"return matchMedia('(width: {size[0]}px) and (height: {size[1]}px)').matches")
