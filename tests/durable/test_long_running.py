"""LongRunningAgentServer: background runs, and what happens without a database."""

import pytest

from agentwidget import AgentError
from tests.standins.fault_proxy import Fault, canned_stream
from tests.standins.in_background import held, in_background
from tests.standins.long_running import TRACE_ID
from tests.standins.loopback import wait_until
from tests.standins.stage import MODES

ANSWER = "Let me look.\n\nResult: Order 1042 has shipped"


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("database", [True, False])
def test_each_mode_gives_the_answer_once(start, connect, mode, database):
    server = start("long-running", database=database)
    session = connect(server, mode=mode)
    assert [session.ask("order").text for _ in range(2)] == [ANSWER] * 2
    assert server.shop.ran == {"lookup_order": 2}
    assert [item.get("role") for item in server.posts[1]["input"]].count("user") == 2
    assert len(server.runs) == (2 if database and mode != "wait" else 0)


@pytest.mark.parametrize("mode", ["stream", "background"])
def test_the_trace_id_arrives(start, connect, mode):
    assert connect(start("long-running"), mode=mode).ask("hello").trace_id == TRACE_ID


@pytest.mark.parametrize("mode", MODES)
def test_a_failure_is_reported_and_not_repeated(start, connect, mode):
    server = start("long-running")
    with pytest.raises(AgentError, match="scripted agent failure") as caught:
        connect(server, mode=mode).ask("fail")
    assert caught.value.turn.text == ("Half an answer" if mode == "stream" else "")
    assert len(server.posts) == 1


@pytest.mark.parametrize(("frames", "after"), [(1, 0), (5, 2)])
def test_a_rejoin_starts_after_the_last_event(start, behind_proxy, frames, after):
    session, proxy = behind_proxy(start("long-running"), Fault(cut_after_frames=frames))
    assert session.ask("order").text == ANSWER
    assert proxy.requests[1][1].endswith(f"starting_after={after}")


def test_a_cut_before_the_first_frame_resends_nothing(start, behind_proxy):
    server = start("long-running")
    session, proxy = behind_proxy(server, Fault(cut=0))
    with pytest.raises(AgentError, match="nothing was sent again"):
        session.ask("order")
    assert len(proxy.requests) == 1


@pytest.mark.parametrize("mode", ["stream", "background"])
def test_later_turns_follow_a_resumed_attempt(start, connect, tmp_path, mode):
    server, journal = start("long-running"), tmp_path / "chat.jsonl"
    inputs = {"thread_id": "t", "tier": 2}
    session = connect(server, mode=mode, custom_inputs=inputs, journal=journal)
    answer = held(session) if mode == "stream" else in_background(session.ask, "hold")
    wait_until(lambda: b'"accepted"' in journal.read_bytes())
    server.crash()
    server.restart()
    server.shop.release()
    assert answer.result(20).text == "Before after."
    session.ask("hello")
    assert server.posts[1]["context"]["conversation_id"] == f"{session.session_id}::attempt-2"
    assert server.posts[1]["custom_inputs"] == {"tier": 2}


def test_an_agent_with_its_own_history_gets_only_the_new_message(start, connect):
    server = start("long-running")
    session = connect(server, send_history=False)
    session.ask("one")
    session.ask("two")
    assert server.posts[1]["input"] == [{"role": "user", "content": "two"}]


def test_a_stream_timeout_is_not_the_end_of_the_run(start, behind_proxy):
    timeout = b'data: {"error": {"code": "stream_timeout", "message": "Timed out"}}\n\n'
    faults = Fault(cut_after_frames=4), canned_stream(timeout)
    session, _ = behind_proxy(start("long-running"), *faults)
    assert session.ask("order").text == ANSWER


def test_sequence_numbers_without_a_response_id_may_repeat(start, behind_proxy):
    delta = b'data: {"type": "response.output_text.delta", "delta": "ha", "sequence_number": 1}\n\n'
    answer = canned_stream(delta * 2 + b"data: [DONE]\n\n")
    session, _ = behind_proxy(start("long-running"), answer)
    assert session.ask("laugh").text == "haha"
