"""One function for each picture, which gets an empty notebook and the path to write."""

from playwright.sync_api import expect

from tests.browser.notebook import button, field

from . import dialogue
from .recording import Recording

_GUTTER = 26
"""The width of JupyterLab's blue bar and its margin, which the film leaves out."""


def demo(lab, path):
    chat = _show(lab, 'AgentChat("apps/support-agent")')
    _ask(chat, dialogue.TICKETS)
    cell = lab.page.locator(".jp-Cell").last.bounding_box()
    left, top = cell["x"] + _GUTTER, cell["y"]
    film = Recording(lab.page, (left, top, cell["x"] + cell["width"] + 4, top + cell["height"]))
    film.hold(1.2)
    film.type(dialogue.REFUND)
    film.hold(0.3)
    film.press_enter(until=chat.cards)
    film.hold(1.6)
    # By keyboard, as a screenshot has no pointer but does show the focus.
    chat.button("Edit").focus()
    film.hold(0.5)
    lab.page.keyboard.press("Enter")
    field(chat.cards, "amount").select_text()
    film.hold(0.6)
    film.type("25")
    film.hold(0.9)
    chat.button("Approve").focus()
    film.hold(0.6)
    film.press_enter(until=chat.root.locator(".turn[data-status=completed]").nth(1))
    film.hold(2.5)
    film.save(path)


def waiting(lab, path):
    chat = _show(lab, 'AgentChat("apps/support-agent", height=550)')
    _ask(chat, dialogue.REFUND, until="interrupted")
    _photograph(lab, path)


def editing(lab, path):
    chat = _show(lab, 'AgentChat("apps/support-agent", height=600)')
    _ask(chat, dialogue.REFUND, until="interrupted")
    chat.button("Edit").click()
    field(chat.cards, "amount").fill("25")
    _photograph(lab, path)


def decided(lab, path):
    chat = _show(lab, 'AgentChat("apps/support-agent", height=780)')
    _ask(chat, dialogue.TWO_REFUNDS, until="interrupted")
    button(chat.cards.first, "Approve").click()
    chat.decided.wait_for()
    _photograph(lab, path)


def waterfall(lab, path):
    chat = _show(lab, 'AgentChat("apps/support-agent-staging", height=745)')
    _ask(chat, dialogue.RETURN)
    chat.button("Timeline").click()
    expect(chat.root.locator(".waterfall")).to_contain_text("policy_index")
    expect(chat.root.locator(".panel")).not_to_contain_text("More spans are coming")
    _photograph(lab, path)


def compare(lab, path):
    chat = _show(lab, 'Compare("apps/support-agent", "apps/support-agent-staging", height=640)')
    chat.send(dialogue.RETURN)
    expect(chat.root.get_by_role("link", name="Trace", exact=True)).to_have_count(2)
    chat.root.locator(".differences summary").click()
    chat.root.locator(".differences .words").wait_for()
    _photograph(lab, path)


def picker(lab, path):
    chat = _show(lab, "AgentChat(height=420)")
    expect(chat.root.locator(".option")).to_contain_text(["support-agent", "Sales", "system.ai"])
    _photograph(lab, path)


def files(lab, path):
    chat = _show(lab, 'AgentChat("apps/support-agent", height=710)')
    _ask(chat, dialogue.REPORT)
    chat.root.locator("summary", has_text="refunds_by_reason").click()
    chat.root.get_by_role("table").wait_for()
    chat.box.focus()
    _photograph(lab, path)


SCENES = {
    "waiting.png": waiting,
    "demo.gif": demo,  # Not first, as the agent's very first answer is slow.
    "editing.png": editing,
    "decided.png": decided,
    "waterfall.png": waterfall,
    "compare.png": compare,
    "picker.png": picker,
    "files.png": files,
}


def _show(lab, line):
    lab.run(line)
    (chat := lab.chat()).root.locator(".main, .picker").first.wait_for()
    return chat


def _ask(chat, prompt, until="completed"):
    chat.ask(prompt, until)
    chat.turns.last.get_by_role("link", name="Trace", exact=True).wait_for()


def _photograph(lab, path):
    lab.page.mouse.move(0, 0)
    lab.page.wait_for_timeout(600)  # Until scrolling and fading have ended.
    lab.chat().root.locator(".app").screenshot(path=path)
