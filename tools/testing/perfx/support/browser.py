# SPDX-License-Identifier: GPL-2.0
"""Opens the tool's pages in headless Chromium."""

import contextlib
import os
import shutil

from reading import run
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

FLAGS = ("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
         "--disable-component-update --disable-sync --disable-dev-shm-usage "
         "--window-size=1400,1000")


class Browser:
    def __init__(self, directory):
        self.directory, self.count = directory, 0
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        # Its sandbox refuses to run as root.
        for flag in (*FLAGS.split(), f"--user-data-dir={directory}/profile",
                     *["--no-sandbox"] * (os.geteuid() == 0)):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")),
                                       options=options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.driver.quit()

    def open(self, *arguments, **options):
        """Runs the tool, and returns what it did."""
        done = run(*arguments, "--format", "html", **options)
        self.count += 1
        path = self.directory / f"{self.count}.html"
        path.write_bytes(done.stdout)
        assert not self.complaints()
        self.driver.get(path.as_uri())
        assert not self.complaints()
        return done

    def complaints(self):
        """Errors of the script, and what the page's policy refused, since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def script(self, text, *arguments):
        return self.driver.execute_script(text, *arguments)

    def each(self, selector, expression="e.textContent"):
        return self.script(
            f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})", selector)

    def text(self, selector):
        return "\n".join(self.each(selector))

    def find(self, selector, text=None):
        found = self.driver.find_elements(By.CSS_SELECTOR, selector)
        return found[0 if text is None else self.each(selector).index(text)]

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def focus(self, selector):
        self.script("arguments[0].focus()", self.find(selector))

    def column(self, heading, table="#tables table"):
        index = self.each(f"{table} th").index(heading)
        return self.each(f"{table} td:nth-child({index + 1})")

    def type_into(self, selector, text):
        box = self.find(selector)
        box.clear()
        box.send_keys(text)

    def drag(self, across, start, end):
        """Drags in the middle of what `across` selects, from one element's height to another's."""
        x, *heights = self.script("""
            arguments[0].scrollIntoView({block: "center"});
            const [area, ...ends] = [...arguments].map(e => e.getBoundingClientRect());
            return [area.x + area.width / 2, ...ends.map(end => end.y + end.height / 2)];
            """, self.find(across), start, end)
        for kind, end, buttons in (("mouseMoved", 0, 0), ("mousePressed", 0, 1),
                                   ("mouseMoved", 1, 1), ("mouseReleased", 1, 0)):
            self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {
                "type": kind, "x": x, "y": heights[end], "buttons": buttons, "clickCount": 1,
                "button": "left" if end or buttons else "none"})

    def settle(self):
        """Waits until the page has been laid out, and has reacted to that."""
        self.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")

    @contextlib.contextmanager
    def width(self, pixels):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": pixels, "height": 844, "deviceScaleFactor": 1, "mobile": True})
        try:
            yield
        finally:
            self.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})

    def prefer(self, scheme):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
