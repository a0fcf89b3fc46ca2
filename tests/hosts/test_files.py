"""Uploads, pictures and `@` in each notebook host."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_files import PNG, STUDIO, choose, downloaded, is_drawn

from .test_hosts import HOSTS, open_host  # noqa: F401

SERVES_OTHERS = ("voila", "marimo-run")
CHAT = f"""
import IPython.display, agentwidget

def make():
    exec({STUDIO!r}, names := {{}})
    return agentwidget.AgentChat(names["Studio"]().target)

logo = IPython.display.Image({PNG!r})
make()
"""


@pytest.mark.parametrize("name", HOSTS)
def test_a_file_goes_both_ways_and_only_an_editor_offers_variables(open_host, page, name):  # noqa: F811
    with open_host(name, CHAT) as host:
        chat = host.chat()
        chat.box.click()
        page.keyboard.type("See @lo")
        if name not in SERVES_OTHERS:
            chat.root.get_by_role("option", name="logo").click()
        large = PNG + bytes(4_000_000)
        choose(chat, {"large.png": large})
        expect(chat.button("Preview large.png")).to_be_visible()
        expect(chat.root.get_by_role("option")).to_have_count(0)
        chat.ask("Look")
        expect(chat.answer).to_have_text("Got 1." if name in SERVES_OTHERS else "Got 2.")
        if host.saves_outputs:
            host.reload()
        assert is_drawn(chat.log.get_by_alt_text("large.png"))
        assert downloaded(chat, "large.png") == large
