"""Which hosts keep conversations, with two people in turn."""

import pytest
from playwright.sync_api import expect

from tests.browser.notebook import Chat

from .demo import DEMO
from .test_hosts import open_host  # noqa: F401


def kept(host):
    return list(host.root.glob(".share/agentwidget/conversations/*/*.jsonl"))


@pytest.mark.parametrize("name", ["voila", "marimo-run"])
def test_a_visitor_never_meets_another_visitors_conversation(open_host, page, name):  # noqa: F811
    with open_host(name, DEMO) as host:
        host.chat().ask("Where is order 1041?")
        other = page.context.browser.new_context(storage_state=page.context.storage_state())
        (second := other.new_page()).goto(page.url)
        chat = Chat(second.locator(".agentwidget"))
        chat.ask("Hello")
        chat.button("Conversations").click()
        expect(chat.root).to_contain_text("There is no other yet.")
        assert kept(host) == []


@pytest.mark.parametrize("name", ["notebook7", "marimo-edit", "notebook6-floor"])
def test_an_editor_keeps_it(open_host, name):  # noqa: F811
    with open_host(name, DEMO) as host:
        host.chat().ask("Where is order 1041?")
        assert ["order 1041" in path.read_text() for path in kept(host)] == [True]
