"""What a person typed or edited on a card is never dropped without their say."""

import pytest
from playwright.sync_api import expect

from .notebook import button, field, photograph_in_both_themes
from .test_card import proposing
from .test_look import violations


def edit(card, amount):
    button(card, "Edit").click()
    field(card, "amount").fill(amount)


def amounts(bank):
    return [arguments["amount"] for _, arguments in bank.ran]


def test_an_edit_outlasts_a_failed_send_a_reload_and_a_restart(lab, bank):
    cell = f"AgentChat({bank.url!r}, journal='edited.jsonl')"
    chat = lab.show(cell)
    chat.ask("3", until="interrupted")
    field(chat.cards.first).fill("Paid twice")
    button(chat.cards.first, "Reject").click()
    expect(chat.cards).to_have_count(2)
    field(chat.cards.last).fill("Done by hand")
    button(chat.cards.last, "Respond").click()
    expect(chat.cards).to_have_count(1)
    edit(chat.cards, "5")
    bank.refuse_next_request()
    chat.button("Approve").click()
    expect(chat.root.get_by_role("alert")).to_be_in_viewport(ratio=1)
    expect(field(chat.cards, "amount")).to_have_value("5")
    expect(chat.cards.get_by_text("was 50")).to_be_in_viewport(ratio=1)
    expect(chat.button("Approve")).to_be_in_viewport(ratio=1)
    assert violations(lab) == []
    photograph_in_both_themes(chat, "send-failed")

    def is_all_there(chat):
        expect(chat.root.get_by_role("alert")).to_be_in_viewport(ratio=1)
        expect(chat.cards.locator("dd").last).to_have_text("5was 50")
        expect(field(chat.decided.first)).to_have_value("Paid twice")
        expect(field(chat.decided.last)).to_have_value("Done by hand")

    lab.reload()
    is_all_there(lab.chat())
    lab.kernel("restartKernel()")
    lab.reload()
    chat = lab.show(cell)
    is_all_there(chat)
    chat.button("Approve").click()
    chat.reaches("completed")
    assert amounts(bank) == [5]
    assert [text for *_, text in bank.declined] == ["Paid twice", "Done by hand"]


def test_undo_brings_back_an_edit_and_a_reason_in_any_view(lab, bank):
    first = lab.show(f"chat = AgentChat({bank.url!r}); chat")
    first.ask("3", until="interrupted")
    edit(first.cards.first, "5")
    field(first.cards.nth(1)).fill("Too much")
    button(first.cards.nth(1), "Reject").click()
    button(first.cards.first, "Approve").click()
    for left in (2, 1):
        expect(first.decided).to_have_count(left)
        first.button("Undo").first.click()
    second = lab.show("AgentChat(chat.session)")
    expect(field(second.cards.nth(1))).to_have_value("Too much")
    button(second.cards.first, "Edit").click()
    field(second.cards.first, "ref").fill("Other")
    field(second.cards.nth(1)).fill("")
    second.button("Approve all").click()
    expect(second.question).to_contain_text("your rejection on issue_credit")
    second.button("Approve anyway").click()
    second.reaches("completed")
    assert bank.ran[0] == ("pay_invoice", {"ref": "Other", "amount": 5})


def test_decisions_that_did_not_leave_have_a_button(lab, bank):
    chat = lab.show(f"""
        def halve(call):
            return Edit({{"amount": 25}})
        AgentChat({bank.url!r}, policy=halve)
    """)
    chat.ask("Hello")
    before = len(bank.proxy.requests)
    chat.ask("Hello")
    bank.pass_next_requests(len(bank.proxy.requests) - before)
    bank.refuse_next_request()
    chat.ask("1", until="interrupted")
    expect(chat.button("Retry")).to_be_in_viewport(ratio=1)
    assert bank.ran == []
    chat.button("Retry").click()
    chat.reaches("completed")
    assert amounts(bank) == [25]


def test_typed_text_outlasts_another_conversation_and_a_reload(lab, bank):
    chat = lab.show(f"AgentChat({bank.url!r}, autosave=False)")
    chat.ask("1", until="interrupted")
    field(chat.cards).fill("Not sure")
    edit(chat.cards, "7")
    chat.button("New conversation").click()
    chat.ask("1", until="interrupted")
    expect(field(chat.cards)).to_have_value("")
    chat.button("Conversations").click()
    chat.root.locator(".option:not([aria-current])").click()
    for step in (lambda: None, lab.reload):
        step()
        expect(field(chat.cards)).to_have_value("Not sure")
        expect(field(chat.cards, "amount")).to_have_value("7")


def test_text_stays_when_its_call_is_decided_elsewhere(lab, bank):
    chat = lab.show(f"chat = AgentChat({bank.url!r}); chat")
    chat.ask("1", until="interrupted")
    field(chat.cards).fill("Check with Kim")
    edit(chat.cards, "7")
    lab.python("chat.session.approve()")
    expect(chat.log).to_contain_text("Typed here, but not sent: amount: 7 Check with Kim")
    photograph_in_both_themes(chat, "not-sent")
    chat.button("Discard this text").click()
    expect(chat.log).not_to_contain_text("Kim")


@pytest.mark.parametrize("name", ["Approve", "Approve all"])
def test_approving_asks_before_it_drops_text(lab, bank, name):
    chat = lab.show(f"AgentChat({bank.url!r}, height=640)")
    chat.ask("2", until="interrupted")
    field(chat.cards.first).fill("Wrong account")
    chat.button(name).first.dblclick()
    expect(chat.question).to_contain_text("“Wrong account”")
    assert violations(lab) == []
    photograph_in_both_themes(chat, name.lower().replace(" ", "-") + "-asks")
    lab.page.keyboard.press("Escape")
    expect(chat.question).to_have_count(0)
    expect(field(chat.cards.first)).to_have_value("Wrong account")
    expect(chat.cards).to_have_count(2)
    chat.button(name).first.click()
    chat.button("Approve anyway").click()
    expect(chat.cards).to_have_count(1 if name == "Approve" else 0)


@pytest.mark.parametrize("name", ["Cancel", "Reject", "Reject all"])
def test_an_edit_is_not_dropped_unasked(lab, bank, name):
    chat = lab.show(f"AgentChat({bank.url!r})")
    chat.ask("2", until="interrupted")
    edit(chat.cards.first, "5")
    chat.button(name).first.click()
    chat.button("Go back").click()
    expect(field(chat.cards.first, "amount")).to_have_value("5")
    chat.button(name).first.click()
    chat.question.get_by_role("button").last.click()
    expect(field(chat.cards, "amount")).to_have_count(0)
    assert bank.ran == []


def test_always_allow_stays_in_view_while_editing(lab, bank):
    chat = lab.show(f"AgentChat({bank.url!r})")
    chat.ask("1 1", until="interrupted")
    chat.cards.get_by_label("Always allow").check()
    edit(chat.cards, "5")
    expect(chat.cards.get_by_label("Always allow")).to_be_checked()
    expect(chat.cards.get_by_label("Always allow")).to_be_in_viewport()
    chat.button("Approve").click()
    chat.reaches("completed")
    expect(chat.root.locator(".chip")).to_contain_text("Always allowed")
    assert amounts(bank) == [5, 50]


def test_enter_adds_no_line_and_a_huge_number_is_refused_until_it_is_fixed(lab):
    arguments = {"to": "Kim", "amount": 1.5, "parts": [{"n": 1}], "note": "a\nb"}
    with proposing(lab, "pay", arguments) as (chat, decisions):
        chat.button("Edit").click()
        for name in ("to", "note"):
            field(chat.cards, name).press("Control+End")
            field(chat.cards, name).press("Enter")
        for name, huge, fixed in (("amount", "1e999", "2"), ("parts", '[{"n": -1e999}]', "[]")):
            field(chat.cards, name).fill(huge)
            chat.button("Approve").click()
            expect(chat.root.get_by_role("alert")).to_have_text("That number is too large.")
            field(chat.cards, name).fill(fixed)
            expect(chat.root.get_by_role("alert")).to_have_count(0)
        chat.button("Approve").click()
        chat.reaches("completed")
    edited = {"to": "Kim", "amount": 2.0, "parts": [], "note": "a\nb\n"}
    assert [decision["edited_action"]["args"] for decision in decisions] == [edited]


def test_a_revised_prompt_and_the_draft_before_it_outlast_every_change_of_conversation(lab):
    chat = lab.show("chat = AgentChat(echo, autosave=False); chat")

    def revise(text):
        chat.button("Revise prompt").click()
        chat.box.fill(text)

    chat.ask("One")
    chat.box.fill("Draft")
    revise("a")
    chat.button("Fork").click()
    expect(chat.box).to_have_value("Draft\na\nOne")
    chat.ask("Two")
    chat.box.fill("Draft")
    revise("b")
    chat.button("Conversations").click()
    chat.root.locator(".option", has_text="One").first.click()
    expect(chat.box).to_have_value("Draft\nb")
    revise("c")
    lab.show("chat").box.fill("In the second view")
    lab.reload()
    expect(chat.box).to_have_value("Draft\nb\nc")
    expect(lab.chat(1).box).to_have_value("In the second view")
    revise("d")
    lab.chat(1).button("New conversation").click()
    expect(chat.box).to_have_value("Draft\nb\nc\nd")
    expect(chat.button("Keep the earlier prompt")).to_have_count(0)


def test_the_focus_stays_in_the_widget_after_a_click_on_undo_or_retry(lab, bank):
    chat = lab.show("AgentChat(echo)")
    chat.ask("Hello")
    chat.button("Retry").click()
    expect(chat.box).to_be_focused()
    chat = lab.show(f"AgentChat({bank.url!r})")
    chat.ask("2", until="interrupted")
    button(chat.cards.first, "Approve").click()
    chat.button("Undo").click()
    expect(chat.cards).to_have_count(2)
    expect(chat.cards.first).to_be_focused()


def test_a_hidden_secret_shows_without_its_suffix_and_is_sent_whole(lab, durable):
    secret = "correct-horse-battery"
    chat = lab.show(f"AgentChat({durable.url!r}, custom_inputs={{'api_key': {secret!r}}})")
    chat.ask(f"Use {secret}")
    expect(chat.root.locator(".prompt")).to_have_text("You: Use [hidden]")
    chat.box.press("ArrowUp")
    chat.box.press("Enter")
    expect(chat.root.locator(".turn[data-status=completed]")).to_have_count(2)
    assert durable.posts[1]["input"]["messages"][-1]["content"] == f"Use {secret}"
