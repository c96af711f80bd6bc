"""Headless Chromium, and the few moves that the tests make in it."""

import os
import shutil

import pytest
from harness import wait_for
from selenium import webdriver
from selenium.common.exceptions import (
    ElementNotInteractableException,
    StaleElementReferenceException,
)

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1280,900"
)
_VISIBLE = "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"


class Browser:
    def __init__(self):
        chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
        if not (chromium and driver):
            pytest.skip("chromium and chromedriver are not both on PATH")
        options = webdriver.ChromeOptions()
        options.binary_location = chromium
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        for flag in _FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(driver))

    def script(self, text, *arguments):
        return self.driver.execute_script(text, *arguments)

    def texts(self, selector):
        return self.script(f"{_VISIBLE}.map(e => e.innerText)", selector)

    def find(self, selector, text=""):
        """Waits for a visible element that holds the text."""
        search = f"{_VISIBLE}.find(e => e.innerText.includes(arguments[1]))"
        try:
            return wait_for(lambda: self.script(search, selector, text), interval=0.05)
        except AssertionError:
            pytest.fail(f"no {selector} with {text!r} in:\n{self.texts('body')[0]}")

    def click(self, selector, text=""):
        def attempt():
            try:
                self.find(selector, text).click()
            except StaleElementReferenceException, ElementNotInteractableException:
                return False  # the page was drawn anew in between
            return True

        wait_for(attempt)

    def fill(self, selector, text):
        field = self.find(selector)
        field.clear()
        field.send_keys(text)

    def press(self, keys):
        webdriver.ActionChains(self.driver).send_keys(keys).perform()

    def log_in(self, url, token):
        self.driver.get(url)
        self.fill("#login input", f"{token}\n")
        self.find("#page h1")

    def go(self, address):
        self.script("location.hash = arguments[0]", address)

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def errors(self):
        """Of scripts and of the content security policy, since the last call."""
        entries = self.driver.get_log("browser")
        return [
            e["message"] for e in entries if e["level"] == "SEVERE" and e["source"] != "network"
        ]

    def close(self):
        self.driver.quit()
