"""Chromium and Firefox through WebDriver, which can give both a mouse or a finger."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.support.select import Select

BUILD = Path(__file__).parents[2] / "build"
AXE = BUILD / "axe/node_modules/axe-core/axe.min.js"
HEIGHT = 800
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
# Whether the middle of an element is what shows at that point of the window.
IN_SIGHT = """const box = arguments[0].getClientRects()[0];
    const top = document.elementFromPoint(box.left + box.width / 2, box.top + box.height / 2);
    return arguments[0].contains(top)"""
AWAIT_A_CLICK = """window.clicked = new Promise(done =>
    addEventListener("click", () => setTimeout(done), {once: true}))"""
RUN_AXE = """axe.run({resultTypes: ["violations"]})
    .then(one => arguments[0](JSON.parse(JSON.stringify(one.violations))))"""


def required(found, what):
    if not found and not os.environ.get("CI"):
        pytest.skip(f"there is no {what}; run make browser")
    assert found, what
    return found


def program(name):
    return required(shutil.which(name) or shutil.which(name, path=BUILD / "gecko/bin"), name)


@contextmanager
def started(name):
    if name == "firefox":
        options, kind = webdriver.FirefoxOptions(), webdriver.Firefox
        options.binary_location, flags = program("firefox-esr"), ["-headless"]
        options.set_preference("dom.w3c_touch_events.enabled", 1)
        service = webdriver.FirefoxService(program("geckodriver"))
    else:
        options, kind = webdriver.ChromeOptions(), webdriver.Chrome
        options.binary_location, flags = program("chromium"), ["--headless", *QUIET]
        flags += ["--no-sandbox"] * (os.geteuid() == 0)
        service = webdriver.ChromeService(program("chromedriver"))
    for flag in flags:
        options.add_argument(flag)
    options.enable_bidi = True
    with kind(options, service) as driver:
        yield driver


class Window:
    """One page at a time, worked by a `pointer` that is "mouse" or "touch"."""

    def __init__(self, driver, width, pointer):
        self.driver, self.width, self.pointer = driver, width, pointer
        self.run = driver.execute_script
        size = {"width": width, "height": HEIGHT}
        driver.browsing_context.set_viewport(driver.current_window_handle, size)

    def open(self, path):
        self.driver.get(path.as_uri())
        self.run("window.faults = []; addEventListener('error', one => faults.push(one.message))")
        assert self.text("#about h2")

    def check(self):
        """No script has failed, and nothing sticks out sideways."""
        assert self.run("return faults") == []
        assert self.run("return document.documentElement.scrollWidth") <= self.width

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        each = "[...document.querySelectorAll(arguments[0])].map(one => one.textContent)"
        return self.run(f"return {each}", selector)

    def text(self, selector):
        (found,) = self.texts(selector)
        return found

    def in_sight(self, selector):
        return self.run(IN_SIGHT, self.find(selector))

    def box(self, selector):
        return self.run("return arguments[0].getBoundingClientRect().toJSON()", self.find(selector))

    def at(self, x, y, press=True):
        actions = ActionBuilder(self.driver, PointerInput(self.pointer, self.pointer), duration=0)
        actions.pointer_action.move_to_location(round(x), round(y))
        if press:
            actions.pointer_action.pointer_down().pointer_up()
            # A browser makes a click of a tap in its own time.
            self.run(AWAIT_A_CLICK)
        actions.perform()
        if press:
            self.driver.execute_async_script("clicked.then(arguments[0])")

    def press(self, selector):
        if not self.in_sight(selector):
            self.run(
                "arguments[0].scrollIntoView({block: 'center', inline: 'center'})",
                self.find(selector),
            )
        box = self.box(selector)
        self.at(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def choose(self, **menus):
        for name, value in menus.items():
            Select(self.find(f"#{name}")).select_by_value(str(value))

    def keys(self, *keys, on=None):
        if on:
            self.run("arguments[0].focus()", self.find(on))
        ActionChains(self.driver).send_keys(*keys).perform()

    def serious_faults(self):
        """What axe finds."""
        if not self.run("return 'axe' in window"):
            self.run(required(AXE.exists() and AXE.read_text(), "axe"))
        found = self.driver.execute_async_script(RUN_AXE)
        serious = (one for one in found if one["impact"] in ("serious", "critical"))
        return [(one["id"], one["nodes"][0]["html"][:200]) for one in serious]
