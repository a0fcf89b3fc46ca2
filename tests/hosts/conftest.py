import pytest
from playwright.sync_api import expect

from tests.browser.hosts import chromium

_PATIENCE_MS = 90_000


@pytest.fixture
def page():
    """A page in a browser of its own. The test fails if the page raises an error."""
    expect.set_options(timeout=_PATIENCE_MS)
    errors = []
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 1500}, locale="en-US")
        page.set_default_timeout(_PATIENCE_MS)
        page.on("pageerror", lambda error: errors.append(f"{error.message}\n{error.stack}"))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
    # Notebook 7.7 raises one of its own as it starts.
    assert [error for error in errors if "/notebook_core." not in error] == []
