"""A report in real Chromium, opened from disk with the network off."""

import contextlib
import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

_QUIET = ("--disable-background-networking", "--disable-component-update", "--disable-gpu")
# Each window would load the address bar's popups as pages, which costs more than the report does.
# This list replaces Playwright's, so it also has those that keep Chromium quiet and predictable.
_FEATURES_OFF = (
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup"),
    *("PreloadTopChromeWebUI", "SpareRendererForSitePerProcess"),
    *("AimEnabled", "LensOverlay", "MediaRouter", "NetworkTimeServiceQuerying"),
    *("OptimizationHints", "PreconnectToSearch", "PaintHolding", "DestroyProfileOnBrowserClose"),
    *("AvoidUnnecessaryBeforeUnloadCheckSync", "ThirdPartyStoragePartitioning"),
)


@contextlib.contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    with sync_playwright() as playwright:
        flags = (*_QUIET, f"--disable-features={','.join(_FEATURES_OFF)}")
        yield playwright.chromium.launch(executable_path=program, args=flags)


class Visit:
    """One tab. `problems` gathers console errors, dialogs, and requests for anything but a file."""

    def __init__(self, browser, index, **settings):
        self.page = browser.new_context(offline=True, **settings).new_page()
        self.address, self.problems, self.files = index.as_uri(), [], []
        self.page.on("console", self._logged)
        self.page.on("request", self._requested)
        self.page.on("pageerror", lambda error: self.problems.append(str(error)))
        self.page.on("dialog", lambda dialog: (self.problems.append("dialog"), dialog.dismiss()))

    def _logged(self, message):
        if message.type in ("error", "warning"):
            self.problems.append(message.text)

    def _requested(self, request):
        (self.files if request.url.startswith("file:") else self.problems).append(request.url)

    def open(self, route=""):
        self.page.goto("about:blank")
        self.page.goto(f"{self.address}#{route}")
        self.page.wait_for_selector("main:not([aria-busy]) > div")
        return self.page
