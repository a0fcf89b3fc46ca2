"""The prompt box, the turns' actions and scrolling."""

from playwright.sync_api import expect

from tests.standins.loopback import wait_until

from .notebook import photograph

GAP = "log => log.scrollHeight - log.scrollTop - log.clientHeight"


def settle(lab):
    lab.page.evaluate(
        "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
    )


def test_notebook_shortcuts_are_text(lab):
    chat = lab.show("runs = globals().get('runs', 0) + 1; AgentChat(echo)")
    cells, runs = lab.cell_count(), lab.value("runs")
    chat.box.click()
    height = chat.box.bounding_box()["height"]
    lab.page.keyboard.type("a b dd")
    lab.page.keyboard.press("Shift+Enter")
    lab.page.keyboard.type("m")
    expect(chat.box).to_have_value("a b dd\nm")
    assert chat.box.bounding_box()["height"] > height * 1.5
    chat.button("Settings").focus()
    lab.page.keyboard.type("abdd")
    assert (lab.cell_count(), lab.value("runs")) == (cells, runs)


def test_enter_that_confirms_a_word_sends_nothing(lab):
    chat = lab.show("chat = AgentChat(echo); chat")
    chat.box.click()
    devtools = lab.page.context.new_cdp_session(lab.page)
    devtools.send(
        "Input.imeSetComposition", {"text": "にほん", "selectionStart": 3, "selectionEnd": 3}
    )
    devtools.send(
        "Input.dispatchKeyEvent",
        {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229},
    )
    devtools.send("Input.insertText", {"text": "日本"})
    expect(chat.box).to_have_value("日本")
    assert lab.value("len(chat.session.turns)") == 0
    lab.page.keyboard.press("Enter")
    chat.reaches("completed")
    assert lab.value("[turn.prompt for turn in chat.session.turns]") == ["日本"]


def test_typing_goes_on_during_a_reply_and_stop_keeps_the_text(lab):
    chat = lab.show("chat = AgentChat(puppet); chat")
    chat.ask("First", until="running")
    lab.python("puppet.say('So far')")
    expect(chat.answer).to_have_text("So far")
    chat.send("Next")
    expect(chat.root).to_contain_text("still answering")
    lab.run("other_cell = chat.status")
    assert lab.value("other_cell") == "running"
    chat.button("Stop").click()
    chat.reaches("stopped")
    expect(chat.answer).to_have_text("So far")
    expect(chat.box).to_have_value("Next")
    photograph(chat, "stopped")


def test_up_recalls_prompts_but_never_replaces_a_draft(lab):
    chat = lab.show("AgentChat(echo)")
    chat.ask("One")
    chat.ask("Two")
    for key, value in (("ArrowUp", "Two"), ("ArrowUp", "One"), ("ArrowDown", "Two")):
        chat.box.press(key)
        expect(chat.box).to_have_value(value)
    chat.box.fill("Draft")
    chat.box.press("ArrowUp")
    expect(chat.box).to_have_value("Draft")


def test_a_failure_shows_in_its_turn_and_can_be_retried(lab):
    chat = lab.show("AgentChat(puppet)")
    lab.python("puppet.say('Half an ', ValueError('no such table'))")
    chat.ask("Go", until="failed")
    expect(chat.turns.last).to_contain_text("Half an")
    expect(chat.root.get_by_role("alert")).to_contain_text("ValueError: no such table")
    photograph(chat, "failed")
    lab.python("puppet.end('Whole')")
    chat.button("Retry").click()
    expect(chat.answer).to_have_text("Whole")
    assert lab.value("puppet.prompts") == [["Go"], ["Go"]]


def test_a_revised_prompt_replaces_what_followed(lab):
    chat = lab.show("AgentChat(puppet)")
    lab.python("for answer in 'ABC': puppet.end(answer)")
    chat.ask("One")
    chat.ask("Two")
    chat.box.fill("A draft")
    chat.turns.last.hover()
    chat.button("Revise prompt").last.click()
    expect(chat.box).to_have_value("Two")
    chat.ask("Three")
    expect(chat.box).to_have_value("A draft")
    expect(chat.turns.nth(1)).to_contain_text("A later turn replaced this one.")
    assert lab.value("puppet.prompts[-1]") == ["One", "A", "Three"]


def test_no_revising_where_the_server_owns_the_history(lab, durable):
    chat = lab.show(f"AgentChat({durable.url!r})")
    chat.ask("Hello")
    expect(chat.button("Revise prompt")).to_have_count(0)


def test_a_new_conversation_keeps_the_old_one_and_its_journal(lab):
    cell = "chat = AgentChat(echo, journal='kept.jsonl'); chat"
    chat = lab.show(cell)
    chat.ask("Old")
    chat.button("New conversation").click()
    expect(chat.turns).to_have_count(0)
    chat.ask("New")
    again = lab.show(cell)
    expect(again.answer).to_have_text("New")
    again.button("Conversations").click()
    again.root.get_by_role("button", name="Old").click()
    expect(again.answer).to_have_text("Old")
    assert lab.value("[s.turns[0].text for s in chat.sessions]") == ["Old", "New"]


def test_scrolling_lets_go_and_follows_again(lab):
    chat = lab.show("AgentChat(puppet)")
    chat.ask("Go", until="running")
    place = chat.root.bounding_box()["y"]

    def grow(last):
        lab.python(rf"puppet.say(*[f'Line {{n}}.\n\n' for n in range(40)], '{last}\n\n')")
        expect(chat.answer).to_contain_text(last)
        settle(lab)

    grow("First")
    assert chat.log.evaluate(GAP) <= 1
    chat.log.hover()
    lab.page.mouse.wheel(0, -300)
    expect(chat.button("Latest")).to_be_visible()
    lab.page.wait_for_timeout(300)
    top = chat.log.evaluate("log => log.scrollTop")
    grow("Second")
    assert chat.log.evaluate("log => log.scrollTop") == top
    photograph(chat, "long")
    lab.page.mouse.wheel(0, 50_000)
    expect(chat.button("Latest")).to_have_count(0)
    grow("Third")
    assert chat.log.evaluate(GAP) <= 1
    chat.log.evaluate("log => { log.scrollTop = 0 }")
    chat.button("Latest").click()
    grow("Fourth")
    assert chat.log.evaluate(GAP) <= 1
    assert chat.root.bounding_box()["y"] == place


def test_the_notebook_can_be_saved_from_the_prompt_box(lab):
    chat = lab.show("AgentChat(echo, title='To be saved')")
    chat.box.press("Control+s")
    wait_until(lambda: "To be saved" in (lab.root / "chat.ipynb").read_text())


def test_an_answer_is_followed_after_a_failed_turn_was_inspected(lab):
    chat = lab.show("""
        def flaky(messages):
            if messages[-1]["content"] == "Fail":
                raise KeyError("oslo " * 40)
            for number in range(8):
                time.sleep(0.02)
                yield f"Line {number}.\\n\\n"

        AgentChat(flaky, height=300)
    """)
    chat.ask("One")
    chat.ask("Fail", until="failed")
    for name in ("Timeline", "Inspect"):
        chat.button(name).last.click()
        expect(chat.root.locator(".panel")).not_to_contain_text("Loading")
    chat.ask("Two")
    expect(chat.turns.last.get_by_text("Line 7.")).to_be_in_viewport()
