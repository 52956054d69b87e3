import os

import pytest

from tests.browser.lab import CHROMIUM, chromium, jupyterlab


@pytest.fixture(scope="module")
def browser():
    """For one file only: Playwright keeps an event loop running, which would break other tests."""
    if CHROMIUM is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with chromium() as found:
        yield found


@pytest.fixture(scope="module")
def lab(browser, tmp_path_factory):
    with jupyterlab(tmp_path_factory.mktemp("lab")) as found:
        yield found


@pytest.fixture(scope="module")
def opened(lab, browser):
    """One notebook for a file's tests, since JupyterLab takes seconds to load."""
    with lab.notebook(browser, timezone_id="Asia/Kolkata") as found:
        yield found


@pytest.fixture
def jupyter(opened):
    opened.command("notebook:clear-all-cell-outputs")
    opened.script_errors.clear()
    yield opened
    # A widget's code is loaded from a blob; JupyterLab's own errors are not ours.
    assert [error for error in opened.script_errors if "blob:" in error] == []
