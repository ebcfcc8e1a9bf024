"""Opens a file in headless Chromium, and records what an offline page must not do."""

import shutil
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from needs import require, skip_for_lack

DESKTOP, PHONE = 1280, 375
PROGRAMS = ("chromium", "chromium-browser", "google-chrome")


class Visit(NamedTuple):
    page: Any
    errors: list[str]  # console errors, uncaught exceptions and dialogs
    requests: list[str]  # addresses other than the file itself; none is let through

    def overflows(self):
        """Whether the page scrolls sideways."""
        return self.page.evaluate("document.documentElement.scrollWidth > window.innerWidth")


@contextmanager
def launch():
    """The Chromium on PATH."""
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if program is None:
        skip_for_lack("needs Chromium on the PATH")
    require("playwright")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def visit(browser, path, width=DESKTOP, **page_options):
    address = Path(path).resolve().as_uri()
    page = browser.new_page(viewport={"width": width, "height": 900}, **page_options)
    seen = Visit(page, [], [])

    def on_request(route):
        if route.request.url == address:
            route.continue_()
        else:
            seen.requests.append(route.request.url)
            route.abort()

    def on_dialog(dialog):
        seen.errors.append(f"dialog: {dialog.message}")
        dialog.dismiss()

    page.route("**/*", on_request)
    page.on("dialog", on_dialog)
    page.on("pageerror", lambda error: seen.errors.append(str(error)))
    page.on("console", lambda message: seen.errors.append(message.text) if message.type == "error" else None)
    try:
        page.goto(address)
        yield seen
    finally:
        page.close()
