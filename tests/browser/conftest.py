import shutil

import pytest

from tests.live.parts import phone_session
from tests.support import program

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    path = shutil.which("google-chrome") or program("chromium")
    playwright.expect.set_options(timeout=60_000)
    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=path, args=QUIET) as it,
    ):
        yield it


@pytest.fixture
def new_page(browser):
    """Opens pages, and fails the test if one raises an error or asks for anything beyond loopback."""
    contexts, faults = [], []

    def open_page(url, script=None, **options):
        context = browser.new_context(ignore_https_errors=True, **options)
        contexts.append(context)
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        if script:
            page.add_init_script(script)
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def live(tmp_path, monkeypatch):
    with phone_session(tmp_path, monkeypatch) as running:
        yield running
