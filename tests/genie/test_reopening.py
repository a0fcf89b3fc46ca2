"""An earlier conversation is read back from Genie, and goes on."""

import contextlib
import dataclasses

import pytest

from agentwidget import AgentChat, AgentError, Compare, Session
from agentwidget.errors import DecidedElsewhere
from tests.standins.genie import ROWS, SUGGESTED
from tests.standins.loopback import wait_until
from tests.widget.page import Page, Refused


def told(turn):
    calls = [(call.arguments, call.output, call.failed) for call in turn.tool_calls]
    return turn.prompt, turn.status, turn.text, turn.reasoning, calls, turn.suggestions


@pytest.mark.parametrize("by", ["session_id", "url"])
def test_it_comes_back_in_its_own_mode(connect, genie, protocol, by, tmp_path):
    first = connect(genie.target, protocol=protocol)
    for prompt in ("One", "fail", "Three"):
        with contextlib.suppress(AgentError):
            first.ask(prompt)
    first.turns[0].feedback(False, comment="No")
    target = f"{genie.url}/chats/{first.session_id}?o=1234" if by == "url" else genie.target
    options = {"session_id": first.session_id} if by == "session_id" else {}
    again = connect(target, journal=tmp_path / "journal.jsonl", **options)
    assert list(map(told, again.turns)) == list(map(told, first.turns))
    assert (again.turns[0].rating.value, again.turns[0].rating.comment) == (False, "No")
    assert again.turns[2].feedback(True).state == "saved"
    assert genie.messages[2].feedback == {"rating": "POSITIVE"}
    with Session.load(tmp_path / "journal.jsonl") as loaded:
        loaded.ask("Four")
    assert genie.asked == [["One", "fail", "Three", "Four"]]


def test_an_answer_that_is_still_coming_can_be_rejoined(connect, genie, protocol):
    genie.hold_at = 2
    first = connect(genie.target, protocol=protocol)
    turn = first.start("One")
    wait_until(lambda: turn.tool_calls)
    again = connect(genie.target, session_id=first.session_id)
    assert again.turns[0].can_rejoin
    genie.hold_at = None
    assert told(again.rejoin()) == told(first.wait()) and len(genie.posts) == 1


def test_a_call_that_waits_can_be_decided(connect, genie):
    first = connect(genie.target, protocol="responses")
    first.ask("Book it")
    assert connect(genie.target, session_id=first.session_id).approve().text == "Booked."
    [turn] = connect(genie.target, session_id=first.session_id).turns
    assert (turn.status, turn.text, len(turn.tool_calls)) == ("completed", "Booked.", 1)


def test_a_call_that_was_decided_elsewhere_is_not_decided_again(connect, genie):
    first = connect(genie.target, protocol="responses")
    first.ask("Book it")
    second = connect(genie.target, session_id=first.session_id)
    assert second.pending
    first.approve()
    with pytest.raises(DecidedElsewhere, match="nothing was sent"):
        second.approve()
    assert (second.pending, second.turns[-1].text) == ([], "Booked.")
    second.ask("One")
    assert genie.asked == [["Book it", "", "One"]]


def test_a_pasted_chat_can_be_compared_at_once(connect, genie):
    first = connect(genie.target)
    first.ask("Hello")
    compare = Compare(f"{genie.url}/chats/{first.session_id}", genie.target)
    compare.ask("One")
    compare.close()
    assert genie.asked == [["Hello", "One"], ["One"]]


def test_old_results_wait_until_they_are_wanted(connect, workspace, genie):
    first = connect(genie.target)
    first.ask("One")
    [message] = genie.messages
    message.conversation.messages += [
        dataclasses.replace(message, id=f"m{n}", created=message.created + n) for n in range(1, 12)
    ]
    workspace.requests.clear()
    turns = connect(genie.target, session_id=first.session_id).turns
    assert sum(seen.path.endswith("/query-result") for seen in workspace.requests) == 10
    assert len(turns[0].tool_calls[0].to_pandas()) == len(ROWS)


def test_a_pasted_chat_opens_in_the_page_and_the_next_one_is_new(connect, genie):
    first = connect(genie.target)
    first.ask("One")
    with Page(AgentChat()) as page:
        page.request("new", target=f"{genie.url}/chats/{first.session_id}")
        head = page.wait_until(lambda: page.turns)[0]["head"]
        assert (head["prompt"], head["canRate"], head["suggestions"]) == ("One", True, SUGGESTED)
        page.request("new")
        page.send("Hello")
        wait_until(lambda: genie.asked == [["One"], ["Hello"]])


def test_the_page_lists_conversations_and_reopens_one_while_it_is_empty(connect, genie, tmp_path):
    first = connect(genie.target, protocol="responses")
    first.ask("One")
    with Page(AgentChat(genie.target, journal=tmp_path / "journal.jsonl")) as page:
        [held] = page.request("held")
        with pytest.raises(Refused, match="no conversation 'gone'"):
            page.request("reopen", sessionId="gone")
        for _ in range(2):
            page.request("reopen", sessionId=held["sessionId"])
        assert page.widget.session.session_id == first.session_id
    connect(genie.target, journal=tmp_path / "journal.jsonl").ask("Two")
    assert (held["title"], genie.asked) == ("One", [["One", "Two"]])

    with Page(AgentChat(genie.target)) as page:
        page.widget.ask("Hello")
        with pytest.raises(Refused, match="has begun"):
            page.request("reopen", sessionId=held["sessionId"])


def test_a_rerun_leaves_a_pasted_chat_alone(connect, genie, tmp_path):
    first = connect(genie.target)
    first.ask("Hello")
    first.save(tmp_path / "saved.jsonl")
    rerun = Compare.rerun(tmp_path / "saved.jsonl", f"{genie.url}/chats/{first.session_id}")
    rerun.differences()
    rerun.close()
    assert genie.asked == [["Hello"], ["Hello"]]


def test_visitors_who_share_a_sign_in_are_not_offered_each_others(connect, genie, monkeypatch):
    (first := connect(genie.target)).ask("One")
    monkeypatch.setenv("VOILA_KERNEL_ID", "1")
    with Page(AgentChat(genie.target)) as page:
        for kind, fields in [("held", {}), ("reopen", {"sessionId": first.session_id})]:
            with pytest.raises(Refused, match="share one sign-in"):
                page.request(kind, **fields)
