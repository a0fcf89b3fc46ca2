"""Kept conversations and forks, as a person meets them."""

from playwright.sync_api import expect

from .notebook import photograph_in_both_themes
from .test_look import violations

CELL = """
    from agentwidget import *
    chat = AgentChat("demo", history=earlier(30))
    chat
"""


def test_a_kept_conversation_is_offered_found_forked_and_deleted(lab):
    chat = lab.show(CELL)
    chat.box.fill("Refund order 1042")
    chat.box.press("Enter")
    chat.reaches("interrupted")
    lab.clear()

    chat = lab.show("AgentChat('demo')")
    offer = chat.root.get_by_role("button", name="Continue Refund order 1042")
    expect(offer).to_contain_text("needs a decision")
    photograph_in_both_themes(chat, "offer")
    assert violations(lab) == []
    offer.click()
    chat.button("Approve").click()
    chat.reaches("completed")

    chat.turns.last.get_by_role("button", name="Fork").click()
    expect(chat.box).to_have_value("Refund order 1042")
    chat.ask("Where is order 1041?")
    chat.button("Show the original").scroll_into_view_if_needed()
    photograph_in_both_themes(chat, "fork")

    chat.button("Conversations").click()
    rows = chat.root.locator(".kept")
    expect(rows).to_contain_text(["Where is order 1041?", "Refund order 1042"])
    rows.last.get_by_role("button", name="Rename").click()
    lab.page.keyboard.type("Refund demo\n")
    expect(rows.last).to_contain_text("Refund demo")
    rows.last.get_by_role("button", name="Delete").click()
    photograph_in_both_themes(chat, "conversations")
    assert violations(lab) == []
    chat.button("Cancel").click()

    chat.root.get_by_role("searchbox").fill("answer 3")
    found = chat.root.get_by_role("button", name="turn 4")
    expect(found).to_be_visible()
    photograph_in_both_themes(chat, "search")
    assert violations(lab) == []
    found.click()
    expect(chat.turns.first).to_contain_text("Question 3")
    expect(chat.turns.first).to_be_in_viewport()

    chat.button("Conversations").click()
    rows.first.get_by_role("button", name="Delete").click()
    chat.root.locator(".changing").get_by_role("button", name="Delete").click()
    expect(rows).to_have_count(1)
    assert lab.value("[kept.title for kept in agentwidget.conversations()]") == ["Refund demo"]
