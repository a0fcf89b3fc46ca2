from tests.browser.conftest import bank, browser, durable, lab, shared_lab  # noqa: F401
