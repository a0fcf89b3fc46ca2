"""Playing a saved conversation."""

import contextlib
import json
import math
import socket
import time

import pytest

from agentwidget import AgentChat, AgentError, Approve, Edit, Reject, Session
from tests.standins.in_background import in_background
from tests.standins.invocations import InvocationsServer
from tests.standins.loopback import wait_until
from tests.standins.samples import PDF, PNG, picture
from tests.widget.page import find_agent, query

from .conftest import naming

PROMPTS = ["Where is order 1042?", "both please", "fail", "think"]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("replay") / "chat.jsonl"
    with InvocationsServer("openai") as server, Session(server.url) as session:
        session.ask(PROMPTS[0])
        session.ask(PROMPTS[1])
        session.resume([Approve(), Reject("No")])
        with pytest.raises(AgentError):
            session.ask(PROMPTS[2])
        session.ask(PROMPTS[3])
        session.save(path)
    return path


@pytest.fixture
def offline(monkeypatch):
    attempts = []
    monkeypatch.setattr(socket.socket, "connect", lambda self, address: attempts.append(address))
    yield
    assert not attempts


@pytest.fixture
def replay():
    """Gives the session of a widget that plays a file, and closes the widget after the test."""
    with contextlib.ExitStack() as chats:
        yield (
            lambda *given: chats.enter_context(contextlib.closing(AgentChat.replay(*given))).session
        )


def offered(session):
    return find_agent(session)["suggestions"]


def gist(turn):
    calls = [(call.name, call.arguments, call.output) for call in turn.tool_calls]
    return turn.status, turn.text, turn.reasoning, turn.error, calls


def test_whole_conversation_plays_with_no_network(replay, recording, offline):
    session = replay(recording, math.inf)
    assert find_agent(session)["kind"] == "Recording" and offered(session) == PROMPTS
    session.ask(offered(session)[0])
    assert session.ask(offered(session)[0]).status == "interrupted"
    session.resume([Approve(), Reject()])
    with pytest.raises(AgentError):
        session.ask(offered(session)[0])
    session.ask(offered(session)[0])
    assert list(map(gist, session.turns)) == list(map(gist, Session.load(recording).turns))
    assert session.ask("  where is ORDER 1042 ").text == session.turns[0].text


def test_what_was_not_recorded_leaves_it_playable(replay, recording):
    session = replay(recording, math.inf)
    with pytest.raises(AgentError, match=r"prompt is not in it.*Where is order 1042"):
        session.ask("Tell me a joke")
    assert offered(session) == PROMPTS
    session.ask(PROMPTS[1])
    assert offered(session)[0] == PROMPTS[0]
    with pytest.raises(AgentError, match="choose Approve for refund_order; Reject for"):
        session.approve()
    assert len(session.pending) == 2
    assert session.resume([Approve(), Reject()]).status == "completed"


def test_edit_must_be_the_recorded_one_and_a_policy_is_not_replayed(replay, connect, tmp_path):
    recorded = connect("demo", policy=lambda call: Edit({"amount": 10}))
    text = recorded.ask("Refund order 1042").text
    recorded.save(tmp_path / "chat.jsonl")
    session = replay(tmp_path / "chat.jsonl", math.inf)
    assert session.ask("Refund order 1042").status == "interrupted"
    with pytest.raises(AgentError, match=r'Edit with \{"amount": 10\}'):
        session.resume([Edit({"amount": 11})])
    assert session.resume([Edit({"amount": 10.0})]).text == text


def test_recording_that_ends_at_an_approval_is_no_dead_end(replay, connect, tmp_path):
    recorded = connect("demo")
    recorded.ask("Refund order 1042")
    recorded.save(tmp_path / "chat.jsonl")
    session = replay(tmp_path / "chat.jsonl", math.inf)
    session.ask("Refund order 1042")
    with pytest.raises(AgentError, match="recording ends here"):
        session.approve()
    assert session.ask("Refund order 1042").status == "interrupted"


def test_pace_follows_the_recording_and_stop_works(replay, connect, tmp_path):
    recorded = connect(lambda messages: iter(["Before ", "after."]))
    recorded.ask("hello")
    recorded.save(path := tmp_path / "chat.jsonl")
    lines, delay = [json.loads(line) for line in path.read_text().splitlines()], 0
    for line in lines[1:]:
        delay = 600 if line.get("text") == "after." else delay
        line["at"] += delay
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))

    began = time.monotonic()
    assert replay(path, 2000).ask("hello").text == "Before after."
    assert time.monotonic() - began >= 0.25
    session = replay(path)
    answer = in_background(session.ask, "hello")
    wait_until(lambda: session.turns and session.turns[0].text)
    session.stop()
    turn = answer.result(10)
    assert (turn.status, turn.text) == ("stopped", "Before ")


def test_recorded_trace_is_never_fetched_or_rated(replay, connect, tmp_path, offline):
    recorded = connect(naming("tr-1"))
    recorded.ask("hello")
    recorded.save(path := tmp_path / "chat.jsonl")
    link = '"trace_id":"tr-1","url":"http://127.0.0.1:9/#/experiments/1/traces"'
    path.write_text(path.read_text().replace('"trace_id":"tr-1"', link))
    session = replay(path, math.inf)
    turn = session.ask("hello")
    assert turn.trace_url.endswith("/traces") and turn.feedback(True).state == "kept"
    assert query(session, "timeline", turn=0)["runs"][0]["source"] == "client"


@pytest.mark.parametrize("speed", [0, -1, math.nan, "fast", True])
def test_bad_speed_is_refused(replay, recording, speed):
    with pytest.raises(ValueError, match="speed"):
        replay(recording, speed)


def test_empty_conversation_is_refused(replay, connect, tmp_path):
    connect("demo").save(tmp_path / "chat.jsonl")
    with pytest.raises(ValueError, match="no answer to play"):
        replay(tmp_path / "chat.jsonl")


def test_files_are_played_too(replay, connect, tmp_path):
    other = picture(seed=1)
    session = connect(lambda messages: ["Here", PNG, other])
    session.ask("Why?", files={"plot.png": PNG})
    session.ask("", files={"terms.pdf": PDF})
    session.save(tmp_path / "chat.jsonl")
    played = replay(tmp_path / "chat.jsonl", math.inf)
    assert find_agent(played)["suggestions"] == ["Why?", "terms.pdf"]
    for prompt, recorded in (("terms.pdf", session.turns[1]), ("why", session.turns[0])):
        turn = played.ask(prompt)
        assert (turn.attachments, turn.artifacts) == (recorded.attachments, recorded.artifacts)
        assert [file.data for file in turn.artifacts] == [PNG, other]


def test_a_stopped_turn_is_played_as_stopped(replay, connect, tmp_path):
    def agent(messages):
        yield "Before "
        session.stop()
        yield "after."

    session = connect(agent)
    session.ask("Go")
    session.save(tmp_path / "chat.jsonl")
    played = replay(tmp_path / "chat.jsonl", math.inf)
    for _ in range(2):
        turn = played.ask("Go")
        assert (turn.status, turn.text, turn.error) == ("stopped", "Before ", None)
