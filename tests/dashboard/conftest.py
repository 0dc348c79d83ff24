import os
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from loadtest.processes import QUIET_CHROMIUM

# The page polls once a second, which tests need not wait for.
HURRY = """const unhurried = setTimeout;
window.setTimeout = (act, ms, ...more) => unhurried(act, ms === 1000 ? 200 : ms, ...more)"""


@pytest.fixture(scope="module")  # no wider: Playwright's event loop would block the async tests
def browser():
    if not (chromium := shutil.which("chromium")):
        report = pytest.fail if os.environ.get("CI") else pytest.skip
        report("chromium is missing: install the package chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM)
        yield launched.new_context(reduced_motion="reduce")


@pytest.fixture
def page(browser):
    """A tab that fails its test on a script error, or on trying to load from another host."""
    faults = []

    def note_foreign(request):
        if urlsplit(request.url).hostname not in ("127.0.0.1", None):
            faults.append(request.url)

    def note_blocked(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    with browser.new_page() as page:
        page.add_init_script(HURRY)
        page.on("request", note_foreign)
        page.on("console", note_blocked)
        page.on("pageerror", lambda error: faults.append(error))
        yield page
    browser.set_offline(False)
    assert not faults
