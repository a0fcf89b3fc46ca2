"""The widgets as Python objects, with no page."""

import gc
import weakref

import pytest

from agentwidget import AgentChat, AgentError, Compare, Session
from tests.standins.loopback import wait_until


@pytest.mark.parametrize(
    ("make", "kind", "message"),
    [
        (lambda: AgentChat("demo", hieght=300), TypeError, "Did you mean 'height'"),
        (lambda: AgentChat("demo", theme="blue"), AgentError, "'light', 'dark'"),
        (lambda: AgentChat("demo", height=20), AgentError, "height"),
        (lambda: AgentChat("demo", suggestions="Hello"), AgentError, "must be a list"),
        (lambda: AgentChat(Session("demo"), model="x"), AgentError, "Pass model= to Session"),
        (lambda: AgentChat().ask("Hello"), AgentError, "No agent is picked"),
        (lambda: AgentChat.replay("missing.jsonl"), AgentError, "Cannot read"),
        (lambda: Compare("demo"), AgentError, "2 to 6 targets"),
        (lambda: Compare("demo", "demo", journal="x"), AgentError, "belongs to one agent"),
        (lambda: Compare("demo", "demo").differences(), AgentError, "Send one with ask"),
    ],
)
def test_bad_input_names_the_cause(make, kind, message):
    with pytest.raises(kind, match=message):
        make()


def test_the_status_is_current_when_ask_returns():
    chat, seen = AgentChat("demo"), []
    chat.observe(lambda change: seen.append(change.new), "status")
    chat.ask("Refund order 1042")
    assert (chat.status, seen[-2:]) == ("interrupted", ["running", "interrupted"])
    chat.close()


def test_closing_a_view_leaves_its_session_open():
    session = Session(lambda messages: "Still here")
    AgentChat(session).close()
    assert session.ask("Hello").text == "Still here"


def test_a_closed_widget_keeps_its_turns_and_can_be_collected():
    chat = AgentChat(lambda messages: "Answer", custom_inputs={"key": "hush"})
    chat.ask("Hello")
    assert "hush" not in repr(chat) + repr(chat.get_state())
    chat.close()
    assert chat.session.turns[0].text == "Answer"
    with pytest.raises(AgentError, match="closed"):
        chat.ask("Again")
    gone = weakref.ref(chat)
    del chat
    wait_until(lambda: gc.collect() is not None and gone() is None)


def test_compare_asks_every_agent_or_none():
    compare = Compare(lambda messages: "Fine", "demo")
    assert [turn.status for turn in compare.ask("Refund 1042")] == ["completed", "interrupted"]
    with pytest.raises(AgentError, match="waiting for a decision"):
        compare.ask("Next")
    assert [len(session.turns) for session in compare.sessions] == [1, 1]
    compare.close()
    assert len(compare.sessions) == 2


def test_an_answers_headings_stay_out_of_the_notebooks_outline():
    session = Session(lambda messages: "## Revenue\n\nUse `<h2>`.")
    shown = session.ask("Report")._repr_html_()
    assert "<p><b>Revenue</b></p>" in shown and "&lt;h2&gt;" in shown and "<h2>" not in shown
    assert "<h2>Revenue</h2>" in session.to_html()


def test_the_export_keeps_formulas_and_every_cell():
    answer = r"\(a_1\) and $x_1 + y_1$" + "\n\n| a | b |\n|---|---|\n| `a || b` | joins | too |"
    session = Session(lambda messages: answer)
    session.ask("Explain")
    page = session.to_html()
    assert page.count("<math ") == 2
    for kept in (r"\(a_1\)", "$x_1 + y_1$", "<td><code>a || b</code></td>", "joins | too"):
        assert kept in page
