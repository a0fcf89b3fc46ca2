"""The main job, on the built-in demo."""

from playwright.sync_api import expect

from .notebook import photograph, photograph_in_both_themes


def test_a_starter_prompt_runs_a_lookup(lab):
    chat = lab.show('chat = AgentChat("demo"); chat')
    expect(chat.root).to_contain_text("Scripted")
    photograph(chat, "empty")
    chat.button("Where is order 1041?").click()
    chat.reaches("completed")
    expect(chat.answer.locator("strong")).to_have_text("shipped")
    chat.root.locator("summary", has_text="lookup_order").click()
    expect(chat.root.locator(".output")).to_contain_text('"customer": "Mateo Rossi"')
    photograph(chat, "lookup")
    assert lab.value("chat.session.turns[0].tool_calls[0].arguments") == {"order_id": 1041}


def test_one_click_approves_a_refund(lab):
    chat = lab.show('chat = AgentChat("demo"); chat')
    chat.ask("Refund order 1042", until="interrupted")
    expect(chat.cards).to_contain_text("refund_order")
    photograph(chat, "waiting")
    assert lab.value("chat.session.pending[0].returned") is False
    chat.button("Approve").click()
    expect(chat.answer).to_contain_text("Refunded $89.00")
    expect(chat.root.locator(".verdict")).to_contain_text("Approved by")
    expect(chat.box).to_be_focused()
    chat.reaches("completed")
    chat.ask("Show all orders")
    expect(chat.answer.get_by_role("row", name="1042")).to_contain_text("refunded")
    photograph(chat, "table")


def test_an_edit_changes_what_the_tool_gets(lab):
    chat = lab.show('chat = AgentChat("demo"); chat')
    chat.ask("Refund order 1042", until="interrupted")
    chat.button("Edit").click()
    amount = chat.cards.get_by_role("textbox", name="amount")
    amount.click()
    amount.fill("10")
    expect(chat.cards).to_contain_text("was 89.0")
    expect(chat.cards).to_be_in_viewport(ratio=0.997)  # It has grown. One pixel may be cut.
    amount.fill("ten")
    chat.button("Approve").click()
    expect(chat.cards).to_contain_text("Must be a number.")
    assert lab.value("len(chat.session.pending)") == 1
    amount.fill("10")
    expect(chat.cards).to_contain_text("was 89.0")
    photograph(chat, "editing")
    chat.button("Approve").click()
    expect(chat.answer).to_contain_text("Refunded $10.00")
    expect(chat.root.locator(".verdict")).to_contain_text("amount: 10.0 was 89.0")
    photograph(chat, "edited")
    assert lab.value("repr(chat.session.turns[0].tool_calls[1].arguments['amount'])") == "10.0"


def test_reject_and_respond_carry_what_was_typed(lab):
    chat = lab.show('chat = AgentChat("demo"); chat')
    chat.ask("Refund order 1040 and 1044", until="interrupted")
    first, second = chat.cards.first, chat.cards.last
    photograph(chat, "two-cards")
    second.get_by_role("button", name="Respond").click()
    expect(second).to_contain_text("Write your answer first.")
    second.get_by_role("textbox").fill("Done by hand")
    first.get_by_role("textbox").fill("Too late")
    first.get_by_role("button", name="Reject").click()
    expect(chat.cards).to_have_count(1)
    chat.button("Respond").click()
    expect(chat.answer).to_contain_text("Reason: Too late")
    expect(chat.answer).to_contain_text("noted your answer: Done by hand")
    photograph(chat, "declined")


def test_python_and_the_page_stay_in_step(lab):
    chat = lab.show('chat = AgentChat("demo"); chat')
    lab.run('turn = chat.ask("Refund order 1042")')
    expect(chat.cards).to_have_count(1)
    lab.run('chat.session.reject("From Python")')
    expect(chat.cards).to_have_count(0)
    expect(chat.root.locator(".verdict")).to_contain_text("(Python)")
    expect(chat.answer).to_contain_text("Reason: From Python")


def test_a_chart_and_an_answer_about_a_table(lab):
    chat = lab.show('chat = AgentChat("demo"); chat')
    chat.button("Chart the orders").click()
    expect(chat.answer).to_contain_text("Sales come to $386.40")
    chat.reaches("completed")
    expect(chat.root.get_by_role("img", name="chart.svg")).to_be_visible()
    photograph_in_both_themes(chat, "chart")
    lab.run(r"""chat.ask("Sum by city", files={"s.csv": b"city,n\nOslo,3\nRome,4\nOslo,5\n"})""")
    expect(chat.answer.get_by_role("row", name="Oslo")).to_contain_text("8")
    photograph(chat, "attached-table")
