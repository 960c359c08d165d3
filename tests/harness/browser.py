"""One way to use a page, in Chromium and in WebKit, through W3C WebDriver.

A test that takes `page` runs in both, on a phone's screen, with the app open on an origin that is not secure:

    def test_a_lost_answer(page, server, network):
        network.drop_answer()
        page.press("Log it without a photo")
        server.kill(), page.reload(), server.start()
        until(lambda: server.api.get("/photos").json()["photos"])

`server` and `network` are in `server.py`. An uncaught error in the page fails the test. WebKit's driver has no touch,
so a finger is a mouse there, and its storage is that of a private window.
"""

import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.remote.command import Command
from server import until

PROGRAMS = {"chromium": ("chromium", "chromedriver"), "webkit": ("WebKitWebDriver", "Xvfb")}
SMALL, PHONE, SIDEWAYS, DESK = (320, 568), (390, 844), (844, 390), (1280, 800)
PRESSABLE = "button, a, summary, label, [role=button]"

# Its buttons would keep WebKit's window wider than a phone.
_NARROW_TOOLBAR = "* { min-width: 0; padding: 0; margin: 0; border-width: 0; font-size: 1px; }"
_FIND = """
const [selector, text] = arguments;
const top = [...document.querySelectorAll("dialog:modal")].pop();
const names = (each) => [each.innerText ?? each.textContent, each.getAttribute("aria-label"), each.title]
  .map((name) => (name ?? "").replace(/\\s+/g, " ").trim());
const shown = [...document.querySelectorAll(selector)].filter((each) =>
  each.checkVisibility({ visibilityProperty: true }) && names(each).some((name) => name.includes(text)));
const rank = (each) => 2 * Boolean(top && !top.contains(each)) + Boolean(text && !names(each).includes(text));
return shown.sort((one, other) => rank(one) - rank(other));
"""
_FIELD = """
const top = [...document.querySelectorAll("dialog:modal")].pop() ?? document;
const labels = (each) => [...each.labels ?? []].map((label) => label.innerText);
const names = (each) => [each.getAttribute("aria-label"), each.name, ...labels(each)];
const fields = [...top.querySelectorAll("input, select, textarea")], name = arguments[0];
return fields.find((each) => names(each).some((text) => text?.split("\\n")[0].trim() === name))
  ?? fields.find((each) => names(each).some((text) => text?.includes(name)));
"""
_AIM = """
const [target] = find(...arguments);
if (!target || target.disabled) return null;
for (const block of ["nearest", "center"]) {
  target.scrollIntoView({ block, inline: block, behavior: "instant" });
  const { x, y, width, height } = target.getClientRects()[0], point = [x + width / 2, y + height / 2];
  const top = document.elementFromPoint(...point);
  // A picture that arrives, or a scroll that is still under way, would move it from under the finger.
  const stays = () => target.getClientRects()[0]?.y === y && document.readyState === "complete" && point;
  if (target.contains(top)) return new Promise((resolve) => setTimeout(() => resolve(stays()), 60));
  if (top?.matches(".shield")) return null;  // It was just pressed.
}
"""


def is_installed(engine):
    return all(map(shutil.which, PROGRAMS[engine]))


@contextmanager
def launch(engine, network):
    """A browser that reaches nothing but `network`."""
    with ExitStack() as stack:
        proxy = f"127.0.0.1:{network.server_port}"
        if engine == "chromium":
            options = webdriver.ChromeOptions()
            options.binary_location = shutil.which("chromium")
            for flag in ("headless", "no-sandbox", "disable-gpu", "disable-dev-shm-usage", f"proxy-server={proxy}"):
                options.add_argument(f"--{flag}")
            driver = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
        else:
            command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1400x1000x24", "-nolisten", "tcp"]
            screen = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
            stack.callback(screen.terminate)
            home = Path(stack.enter_context(TemporaryDirectory()))
            (home / "gtk-3.0").mkdir()
            (home / "gtk-3.0/gtk.css").write_text(_NARROW_TOOLBAR)
            settings = {
                "XDG_CONFIG_HOME": str(home),
                "DISPLAY": f":{int(screen.stdout.readline())}",
                "GDK_BACKEND": "x11",
                "NO_AT_BRIDGE": "1",
                "WEBKIT_DISABLE_COMPOSITING_MODE": "1",
            }
            options = webdriver.WebKitGTKOptions()
            options.set_capability("proxy", {"proxyType": "manual", "httpProxy": proxy, "sslProxy": proxy})
            service = webdriver.WebKitGTKService(shutil.which("WebKitWebDriver"), env=os.environ | settings)
            driver = webdriver.WebKitGTK(options, service)
        stack.callback(driver.quit)
        driver.set_page_load_timeout(30)
        driver.command_executor.client_config.timeout = 40  # or a driver that hangs would hold the run for ever
        yield driver


class Page:
    """Whatever looks for something waits for it. Texts match in part; exact ones, and an open dialog, come first."""

    def __init__(self, driver, engine, origin):
        self.driver, self.engine, self.origin, self.size = driver, engine, origin, PHONE

    def js(self, script, *arguments):
        """The body of a function. A promise that it returns is awaited."""
        return self.driver.execute_script(script, *arguments)

    def go(self, path="/"):
        self.driver.get(self.origin + path)

    def back(self):
        self.js("history.back()")

    def reload(self):
        self.driver.refresh()

    def new_tab(self, path="/"):
        """Opens it, and returns the tab that was left, for `to_tab`."""
        left = self.driver.current_window_handle
        # WebKit's driver hangs on a tap in a second tab.
        self.driver.switch_to.new_window("window" if self.engine == "webkit" else "tab")
        self.resize(self.size)
        self.go(path)
        return left

    def to_tab(self, tab):
        left = self.driver.current_window_handle
        self.driver.switch_to.window(tab)
        return left

    def close(self):
        """Leaves one empty tab."""
        for tab in self.driver.window_handles[1:]:
            self.driver.switch_to.window(tab)
            self.driver.close()
        self.driver.switch_to.window(self.driver.window_handles[0])
        self.driver.get("about:blank")

    @property
    def has_touch(self):
        return self.engine == "chromium" and self.size != DESK

    def resize(self, size):
        width, height = self.size = size
        if self.engine == "chromium":
            metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": self.has_touch}
            self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
            self.driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": self.has_touch})
            self.driver.execute_cdp_cmd("Emulation.resetPageScaleFactor", {})
        elif self.js("return [innerWidth, innerHeight]") != [width, height]:
            self.driver.set_window_size(width, height + self.js("return outerHeight - innerHeight"))
            until(lambda: self.js("return [innerWidth, innerHeight]") == [width, height])

    def all(self, selector, text=""):
        """The visible elements, as they are now."""
        while True:
            with suppress(StaleElementReferenceException):  # WebKit's, if one goes while it is handed over
                return self.js(_FIND, selector, text)

    def text(self, selector="body"):
        texts = self.js("return [...document.querySelectorAll(arguments[0])].map((each) => each.innerText)", selector)
        return "\n".join(texts)

    def find(self, selector, text=""):
        return until(lambda: self.all(selector, text), lambda: f"No {selector} with {text!r} in:\n{self.text()}")[0]

    def see(self, text, selector="body"):
        return self.find(selector, text)

    def gone(self, selector, text=""):
        until(lambda: not self.all(selector, text), lambda: f"Still {selector} with {text!r} in:\n{self.text()}")

    def fits(self):
        return self.js("return document.documentElement.scrollWidth") <= self.size[0]

    def screenshot(self, path):
        self.driver.save_screenshot(Path(path))

    def aim(self, text, selector=PRESSABLE):
        """The middle of it, once it is enabled and nothing covers it."""
        script = f"function find() {{ {_FIND} }} {_AIM}"
        return until(lambda: self.js(script, selector, text), lambda: f"Cannot press {text!r} in:\n{self.text()}")

    def press(self, text, selector=PRESSABLE, times=1):
        self.tap(*self.aim(text, selector), times=times)

    def tap(self, x, y, times=1, gap=0.08):
        """`times=2` is a double tap: the second lands on whatever is there by then."""
        once = _stroke([(x, y)])
        self._point([*once, {"type": "pause", "duration": round(1000 * gap)}] * (times - 1) + once)

    def drag(self, *points):
        self._point(_stroke(points))

    def pinch(self, one, other):
        """Two fingers, each along its points. It needs `has_touch`."""
        self._point(_stroke(one), _stroke(other))

    def _point(self, *fingers):
        kind = "touch" if self.has_touch else "mouse"
        sources = [
            {"type": "pointer", "id": f"{kind}{number}", "parameters": {"pointerType": kind}, "actions": actions}
            for number, actions in enumerate(fingers)
        ]
        self.driver.execute(Command.W3C_ACTIONS, {"actions": sources})

    def keys(self, keys):
        webdriver.ActionChains(self.driver).send_keys(keys).perform()

    def field(self, name):
        """By its label or its name."""
        return until(lambda: self.js(_FIELD, name), lambda: f"No field {name!r} in:\n{self.text()}")

    def fill(self, name, value):
        """Sets it whole, as a phone's pickers do. A list's choice is given by its value or its text."""
        script = """
        const field = find(arguments[0]), value = arguments[1];
        if (!field) return false;
        field.focus();
        field.value = [...field.options ?? []].find((option) => option.text === value)?.value ?? value;
        for (const name of ["input", "change"]) field.dispatchEvent(new Event(name, { bubbles: true }));
        return true;
        """
        script = f"function find() {{ {_FIELD} }} {script}"  # At one go, as the page may be drawn again in between.
        until(lambda: self.js(script, name, str(value)), lambda: f"No field {name!r} in:\n{self.text()}")

    def upload(self, selector, *paths):
        """Chooses files in a file input."""
        chooser = until(lambda: self.driver.find_elements("css selector", selector), lambda: f"No {selector}")[0]
        chooser.send_keys("\n".join(map(str, paths)))


def _stroke(points):
    first, *rest = ({"type": "pointerMove", "duration": 0, "x": round(x), "y": round(y)} for x, y in points)
    return [first, {"type": "pointerDown", "button": 0}, *rest, {"type": "pointerUp", "button": 0}]
