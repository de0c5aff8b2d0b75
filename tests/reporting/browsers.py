"""Headless Chromium and Firefox, kept off the network, and a page in one of them."""

import os
import shutil
from base64 import b64decode

import pytest
from imagecodecs import png_decode
from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from tests.services import LOOPBACK, until

CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}",
]
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,  # no DNS over HTTPS
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "browser.download.folderList": 2,  # the folder of browser.download.dir
    "browser.download.alwaysOpenPanel": False,
}
# Runs before the page's own script. The page's policy forbids requests, so an attempt is such a violation.
WATCH_FOR_FAULTS = """() => {
    window.faults = [];
    for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"])
        addEventListener(kind, (event) => faults.push(`${kind}: ${event.message ?? event.reason ?? event.blockedURI}`));
}"""


def find_program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]} on the PATH")


def start_browser(name, downloads):
    """With the paths of a browser and its driver, Selenium downloads neither."""
    if name == "chromium":
        options, start = webdriver.ChromeOptions(), webdriver.Chrome
        service = webdriver.ChromeService(find_program("chromedriver"))
        options.binary_location = find_program("chromium")
        options.arguments.extend(CHROMIUM_FLAGS + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0))
        allowed = {"profile.default_content_setting_values.automatic_downloads": 1}
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)} | allowed)
    else:
        options, start = webdriver.FirefoxOptions(), webdriver.Firefox
        service = webdriver.FirefoxService(find_program("geckodriver"))
        options.binary_location = find_program("firefox-esr", "firefox")
        options.add_argument("--headless")
        options.preferences.update(FIREFOX_PREFERENCES | {"browser.download.dir": str(downloads)})
    options.enable_bidi = True
    driver = start(options, service)
    driver.set_window_size(1200, 1100)
    driver.script.pin(WATCH_FOR_FAULTS)
    return driver


class Page:
    """Elements are named by CSS selectors."""

    def __init__(self, driver, downloads):
        self.driver, self.downloads = driver, downloads

    def open(self, address):
        self.driver.get(address)
        self.wait_until_drawn()
        return self

    def wait_until_drawn(self):
        until(lambda: self.faults() or not self.all("#planes:not([hidden])") or self.all("#planes figure"))
        self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
        assert not self.faults(), self.faults()

    def faults(self):
        return self.driver.execute_script("return window.faults")

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return self.one(selector).text

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"
        return self.driver.execute_script(script, selector)

    def choose(self, selector, text):
        Select(self.one(selector)).select_by_visible_text(text)

    def actions(self):
        return ActionChains(self.driver, duration=0)

    def scroll_to(self, element):
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)

    def point_at(self, element, across=0.5, down=0.5):
        """Move the pointer to these shares of an element's width and height. Returns the lines of the tooltip."""
        self.scroll_to(element)
        box = self.driver.execute_script("return arguments[0].getBoundingClientRect().toJSON()", element)
        actions = self.actions()
        x, y = round(box["x"] + across * box["width"]), round(box["y"] + down * box["height"])
        actions.w3c_actions.pointer_action.move_to_location(x, y)
        actions.perform()
        return self.text("#tooltip").splitlines()

    def pixels(self, element):
        self.scroll_to(element)
        self.wait_until_drawn()
        return png_decode(element.screenshot_as_png)[..., :3].astype(int)

    def press(self, figure, name):
        self.scroll_to(button := figure.find_element(By.CSS_SELECTOR, f"button[title='{name}']"))
        button.click()

    def save(self, figure, ending):
        """The file that a figure's button downloads."""
        before = set(self.downloads.iterdir())
        self.press(figure, f"Save {ending.upper()}")

        def finished():
            new = set(self.downloads.iterdir()) - before
            return len(new) == 1 and (file := new.pop()).suffix == f".{ending}" and file.stat().st_size and file

        return until(lambda: self.faults() or finished())

    def print_to_pdf(self):
        return b64decode(self.driver.print_page())
