import json
import os
import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.services import bucket  # noqa: F401

NO_NETWORK = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := os.environ.get("CHROMIUM") or shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH, or named by CHROMIUM")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=NO_NETWORK) as opened,
    ):
        yield opened


@pytest.fixture
def shown(browser):
    """Open a result's report offline. The test fails if the page raises, logs or asks for another file."""
    context, faults = browser.new_context(offline=True, viewport={"width": 1200, "height": 900}), []

    def show(result):
        page, address = context.new_page(), (result.folder / "report.html").path.as_uri()
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda fault: faults.append(str(fault)))
        page.on("request", lambda request: request.url == address or faults.append(request.url))
        page.goto(address)
        return page

    yield show
    context.close()
    assert faults == []


@pytest.fixture(scope="session")
def data_of():
    """What a result's report draws."""

    def data(result):
        text = (result.folder / "report.html").read().decode()
        return json.loads(re.search(r'<script type="application/json" id="data">(.*?)</script>', text)[1])

    return data
