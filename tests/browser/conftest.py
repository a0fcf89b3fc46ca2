import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.standins.invocations import InvocationsServer

from .bank import open_bank
from .hosts import chromium, jupyter, write_notebook
from .notebook import Notebook

expect.set_options(timeout=20_000)


# Not for the whole session: Playwright keeps an event loop running on the main thread.
@pytest.fixture(scope="package")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="package")
def shared_lab(browser, tmp_path_factory):
    root = tmp_path_factory.mktemp("lab")
    write_notebook(root / "chat.ipynb", "")
    shutil.copy(Path(__file__).with_name("puppet.py"), root)
    with jupyter(root) as url_of:
        context = browser.new_context(viewport={"width": 1280, "height": 1000}, locale="en-US")
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        yield Notebook(context.new_page(), url_of("lab/tree/chat.ipynb"), root)


@pytest.fixture
def lab(shared_lab):
    """An empty notebook in JupyterLab. Its kernel is shared, as starting one is slow."""
    shared_lab.clear()
    shared_lab.forget_conversations()
    shared_lab.python("from puppet import *; puppet = Puppet()")
    shared_lab.errors.clear()
    yield shared_lab
    assert shared_lab.errors == []


@pytest.fixture
def durable():
    with InvocationsServer("langgraph") as server:
        yield server


@pytest.fixture
def bank():
    with open_bank() as opened:
        yield opened
