import json
import re

import pytest

from tests.commands.ingest.conftest import threads  # noqa: F401
from tests.reporting.browsers import Page, start_browser
from tests.services import bucket  # noqa: F401


@pytest.fixture(scope="session", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    downloads = tmp_path_factory.mktemp("downloads")
    with start_browser(request.param, downloads) as driver:
        yield Page(driver, downloads)


@pytest.fixture
def shown(browser):
    """Open a result's report. The test fails if the page raises or asks for another file."""
    yield lambda result: browser.open((result.folder / "report.html").path.as_uri())
    assert browser.faults() == []


@pytest.fixture(scope="session")
def data_of():
    """What a result's report draws."""

    def data(result):
        text = (result.folder / "report.html").read().decode()
        sums, pictures = map(json.loads, re.findall(r'<script type="application/json" id="\w+">(.*?)</script>', text))
        return sums | pictures

    return data
