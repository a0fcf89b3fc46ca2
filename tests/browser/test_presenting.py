"""The keyboard, while the chat fills the screen."""

from playwright.sync_api import expect

_DENY = "app => { app.requestFullscreen = () => Promise.reject(new TypeError('Denied')) }"


def test_keys_stay_in_the_chat_and_escape_leaves(lab):
    chat = lab.show("AgentChat('demo')")
    keyboard, app = lab.page.keyboard, chat.root.locator(".app")
    chat.button("Present").click()
    expect(chat.root.locator(".app:fullscreen")).to_be_visible()
    keyboard.type("a b")
    expect(chat.box).to_have_value("a b")
    chat.button("Leave full screen").click()
    expect(chat.root.locator(".app:fullscreen")).to_have_count(0)

    app.evaluate(_DENY)
    cells = lab.page.locator(".jp-Cell").count()
    chat.button("Present").click()
    expect(chat.root.locator(".app:popover-open")).to_be_visible()
    keyboard.type(" c")
    chat.root.locator(".identity strong").click()  # The focus falls to the notebook's cell.
    keyboard.type("ab")  # There, each would add a cell.
    expect(chat.box).to_have_value("a b cab")
    chat.root.locator(".identity strong").click()
    keyboard.press("Escape")
    expect(chat.button("Present")).to_be_visible()
    expect(chat.box).to_be_focused()
    assert lab.page.locator(".jp-Cell").count() == cells
