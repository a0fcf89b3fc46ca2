"""What a person does with the demo, in any host."""

from playwright.sync_api import expect

DEMO = 'from agentwidget import AgentChat\nchat = AgentChat("demo")\nchat'


def approve_a_refund(chat):
    chat.ask("Refund order 1042", until="interrupted")
    expect(chat.cards).to_contain_text("refund_order")
    chat.button("Approve").click()
    expect(chat.answer).to_contain_text("Refunded $89.00")
    chat.reaches("completed")


def draw_a_formula(chat):
    """The demo repeats a reason, and the page fetches its math renderer from the kernel."""
    chat.ask("Refund order 1040", until="interrupted")
    chat.cards.get_by_role("textbox").fill(r"$e^{i\pi} + 1 = 0$")
    chat.button("Reject").click()
    expect(chat.answer.locator("math msup")).to_be_visible()
    chat.reaches("completed")
