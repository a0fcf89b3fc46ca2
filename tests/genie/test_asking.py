"""Questions and answers, in both modes."""

from decimal import Decimal

import pytest

from agentwidget import AgentChat, AgentError, Compare, Session, ask_many
from agentwidget.workbench.replay import replay_session
from tests.standins.genie import ANSWER, ROWS, SAMPLES, SQL, SUGGESTED
from tests.standins.loopback import wait_until
from tests.widget.page import Page, Refused


def test_an_answer_has_its_query_its_rows_and_what_to_ask_next(connect, genie, protocol):
    turn = connect("genie/sales", protocol=protocol).ask("Revenue by region")
    [call] = turn.tool_calls
    assert (turn.status, turn.reasoning) == ("completed", "Group by region.")
    assert turn.text.startswith(ANSWER) and turn.text.count(ANSWER) == 1
    assert (call.name, call.arguments["sql"].strip()) == ("execute_sql", SQL)
    assert call.output["rows"] == ROWS
    frame = call.to_pandas()
    assert frame["revenue"].tolist() == [Decimal("1200.50"), Decimal("880.00"), None]
    assert str(frame["orders"].dtype) == "Int64"
    assert (turn.suggestions, turn.unknown_events) == (SUGGESTED, [])


def test_follow_ups_continue_also_from_a_file_and_a_journal(connect, genie, protocol, tmp_path):
    journal, saved = tmp_path / "journal.jsonl", tmp_path / "saved.jsonl"
    first = connect(genie.url, protocol=protocol, journal=journal)
    first.ask("One")
    assert [first.session_id] == list(genie.conversations)
    first.save(saved)
    with Session.load(saved) as loaded:
        assert loaded.ask("Two").status == "completed"
    again = connect(genie.url, journal=journal, session_id=first.session_id)
    assert again.ask("Three").tool_calls[0].output["rows"] == ROWS
    assert genie.asked == [["One", "Two", "Three"]]
    assert loaded.session_id == again.session_id == first.session_id


def test_progress_and_the_query_show_before_the_answer(connect, genie):
    genie.hold_at = 1
    turn = connect(genie.target).start("Revenue by region")
    wait_until(lambda: turn.activity == "Thinking")
    genie.hold_at = 2
    [call] = wait_until(lambda: turn.tool_calls)
    assert (turn.activity, call.returned) == ("Running the query", False)
    genie.hold_at = None
    wait_until(lambda: turn.status == "completed")
    assert (turn.activity, call.returned) == (None, True)


def test_a_query_that_genie_replaces_is_marked(connect, genie):
    dropped, kept = connect(genie.target).ask("Rewrite it").tool_calls
    assert (dropped.failed, dropped.output) == (True, "Genie dropped this query.")
    assert (kept.arguments["sql"], kept.output["rows"]) == (SQL, ROWS)


def test_a_failure_gives_its_cause_and_retry_asks_in_the_same_conversation(
    connect, genie, protocol
):
    session = connect(genie.target, protocol=protocol)
    with pytest.raises(AgentError, match=r"Genie could not answer: Table.*not found") as caught:
        session.ask("fail")
    assert caught.value.turn.tool_calls[0].failed and not caught.value.turn.can_rejoin
    with pytest.raises(AgentError, match="could not answer"):
        session.retry()
    assert genie.asked == [["fail", "fail"]]


def test_history_is_quoted_once(connect, genie, protocol):
    said = [("system", "Be brief."), ("user", "Only 2026"), ("assistant", "Noted.")]
    history = [{"role": role, "content": text} for role, text in said]
    session = connect(genie.target, protocol=protocol, history=history)
    session.ask("One")
    session.ask("Two")
    [[first, second]] = genie.asked
    assert all(f"{role}: {text}" in first for role, text in said) and first.endswith("\nOne")
    assert (second, session.turns[1].prompt) == ("Two", "One")


def test_options_for_other_agents_do_no_harm(connect, genie):
    shared = {"model": "small", "custom_inputs": {"a": 1}, "databricks_options": {"b": 2}}
    assert connect("genie/Sales", **shared).ask("Revenue by region").status == "completed"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocol": "invocations"}, "Genie has no protocol"),
        ({"system": "Be brief."}, "has no use"),
        ({"session_id": "mine"}, "no conversation 'mine'"),
        ({"session_id": "../.."}, "not one of Genie's ids"),
        ({"protocol": "responses"}, "not enabled.*For chat mode"),
    ],
)
def test_what_genie_cannot_take_is_refused(connect, genie, options, message):
    genie.has_agent_mode = False
    with pytest.raises(AgentError, match=message):
        connect(genie.target, **options).ask("Hello")
    assert genie.posts == []


def test_feedback_goes_to_genie(connect, genie, protocol, tmp_path):
    session = connect(genie.target, protocol=protocol)
    turn, [message] = session.ask("One"), genie.messages
    assert turn.feedback(True) == ("saved", "Saved to Genie.")
    assert message.feedback == {"rating": "POSITIVE"}
    genie.faults["feedback"] = 1
    with pytest.raises(AgentError, match="kept in the conversation, but Genie did not store it"):
        turn.feedback(False, comment="Wrong year", correction="West")
    session.save(tmp_path / "saved.jsonl")
    with Session.load(tmp_path / "saved.jsonl") as loaded:
        assert loaded.turns[0].feedback().state == "saved"
    assert message.feedback == {
        "rating": "NEGATIVE",
        "comment": "Wrong year\n\nExpected answer: West",
    }
    turn.feedback(None, comment=None, correction=None)
    assert message.feedback == {"rating": "NONE"}


@pytest.mark.parametrize("can_edit", [True, False])
def test_the_page(genie, can_edit):
    genie.can_edit, genie.truncated = can_edit, True
    with Page(AgentChat()) as page:
        [listed] = page.request("agents")["agents"]
        page.request("new", target=listed["target"])
        agent = page.connect()
        assert (agent["name"], agent["suggestions"]) == ("Sales", SAMPLES if can_edit else [])
        assert agent["links"]["Open in Genie"].partition("?")[0] == genie.url
        page.send("Revenue by region")
        page.wait_until(lambda: page.turns and page.turns[0]["head"]["status"] == "completed")
        _, call, _ = page.turns[0]["parts"]
        assert call["isFeatured"] and call["result"]["rows"][2] == ["West", None, None]
        assert "cut at 3 rows" in call["result"]["note"]
        assert page.turns[0]["head"]["suggestions"] == SUGGESTED
        with pytest.raises(Refused, match="agent keeps the history"):
            page.send("Revised", replaces=0)
        page.request("new")
        page.send("Hello")
        wait_until(lambda: genie.asked == [["Revenue by region"], ["Hello"]])


def test_compare_gives_each_mode_a_conversation(connect, genie):
    compare = Compare(genie.target, connect(genie.target, protocol="responses"))
    turns = compare.ask("One")
    assert [turn.status for turn in turns] == ["completed"] * 2
    assert sorted(each.mode for each in genie.conversations.values()) == ["AGENT", "CHAT"]
    assert compare.differences()["summary"]
    compare.close()


def test_a_batch_asks_each_question_once_in_a_conversation_of_its_own(genie, tmp_path):
    def ask():
        url = f"{genie.url}/chats/an-earlier-one"
        return ask_many(url, ["One", "fail"], journal=tmp_path / "batch.jsonl", progress=False)

    rows = ask()
    assert [row["status"] for row in rows] == ["completed", "failed"]
    assert rows[0]["tool_calls"][0]["output"]["rows"] == ROWS
    assert ask()[0] == rows[0] and sorted(genie.asked) == [["One"], ["fail"]]
    genie.etag = "2"
    with pytest.raises(AgentError, match="different deployment"):
        ask()


def test_export_and_replay_need_no_workspace(connect, workspace, genie, protocol, tmp_path):
    genie.rows = [["<b>North</b> | [x](y)", "1", "2.00"]]
    session = connect(genie.target, protocol=protocol)
    session.ask("One")
    assert "<td>&lt;b&gt;North&lt;/b&gt; | [x](y)</td><td>1</td>" in session.to_html()
    markdown = session.to_markdown()
    assert SQL in markdown and r"| \<b\>North\</b\> \| \[x\](y) | 1 | 2.00 |" in markdown
    session.save(tmp_path / "saved.jsonl")
    workspace.requests.clear()
    with replay_session(tmp_path / "saved.jsonl", speed=1000) as replay:
        turn = replay.ask("One")
        assert turn.text == session.turns[0].text
        assert turn.tool_calls[0].to_pandas()["orders"].tolist() == [1]
        assert turn.feedback(True).state == "kept"
    assert workspace.requests == []


def test_a_file_is_refused_before_anything_is_sent(genie):
    with Session("genie/Sales") as session:
        with pytest.raises(AgentError, match="takes no files"):
            session.ask("Why?", files={"notes.txt": b"Some notes"})
        assert not any(turn.parts for turn in session.turns) and not genie.conversations
