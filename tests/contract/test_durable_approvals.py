import json

import pytest

from agentwidget import AgentError, Approve, Edit, Reject, Respond

from .tape import replays

BOTH = "durable-langgraph durable-openai"
TO_ADA = {"recipient": "Ada", "body": "Lunch at noon"}
SENT = "Message sent to Ada: Lunch at noon"


@pytest.fixture
def paused(tape, connect):
    """A session that waits for the decisions of the tape's first resume."""
    tape.pause_as_for(next(r.name for r in tape.recordings if r.name.startswith("resume")))
    session = connect()
    session.ask(tape.recordings[0].body["input"]["messages"][0]["content"])
    assert session.pending
    return session


@replays(BOTH, "interrupt interrupt-status", "interrupt-plain")
def test_a_pause_offers_what_the_agent_allows(tape, connect):
    session = connect(mode="stream" if tape.recordings[0].events else "wait")
    turn = session.ask("send one")
    [call] = session.pending
    assert (turn.status, turn.tool_calls) == ("interrupted", [call])
    assert (call.name, call.arguments, call.returned) == ("send_message", TO_ADA, False)
    more = {"edit", "respond"} if tape.folder == "durable-langgraph" else set()
    assert set(call.allowed) == {"approve", "reject"} | more
    tape.assert_sent_as_recorded("input", "stream")


@replays(
    BOTH,
    "interrupt interrupt-status resume-approve resume-approve-status",
    also={
        "durable-user-auth": ["interrupt resume-approve"],
        "durable-openai": ["interrupt resume-after-message"],
    },
)
def test_approve(tape, paused):
    turn = paused.approve()
    assert [(call.decision, call.output) for call in turn.tool_calls] == [(Approve(), SENT)]
    assert (turn.status, turn.text, turn.unknown_events) == ("completed", f"Result: {SENT}", [])
    tape.assert_sent_as_recorded("input", "stream")


@replays(BOTH, "interrupt resume-reject", "interrupt resume-reject-no-message")
def test_reject(tape, paused):
    reason = "Not today." if tape.recordings[1].name == "resume-reject" else None
    turn = paused.reject(reason)
    [call] = turn.tool_calls
    assert (reason or " not ") in call.output
    assert turn.text == f"Result: {call.output}"
    tape.assert_sent_as_recorded("input")


@replays("durable-langgraph", "interrupt resume-edit")
def test_an_edit_outlasts_the_repeated_call(tape, paused):
    [call] = paused.resume([Edit({"body": "Lunch at one"})]).tool_calls
    assert call.arguments == TO_ADA | {"body": "Lunch at one"}
    assert call.output.endswith("Message sent to Ada: Lunch at one")
    tape.assert_sent_as_recorded("input")


@replays("durable-langgraph", "interrupt resume-respond")
def test_respond(tape, paused):
    [call] = paused.resume([Respond("I told her myself.")]).tool_calls
    assert call.output == "I told her myself."
    tape.assert_sent_as_recorded("input")


@replays(BOTH, "interrupt-two interrupt-two-status resume-two")
def test_two_calls_get_their_own_results(tape, paused):
    ada, bob = paused.resume([Approve(), Reject("Not Bob.")]).tool_calls
    assert (ada.output, bob.arguments["recipient"]) == (SENT, "Bob")
    assert bob.output.endswith("Not Bob.")
    tape.assert_sent_as_recorded("input")


@replays("durable-langgraph", "interrupt-mixed interrupt-mixed-status resume-mixed")
def test_an_ungated_call_needs_no_decision(tape, paused):
    assert [call.name for call in paused.pending] == ["send_message"]
    clock, message = paused.approve().tool_calls
    assert (clock.decision, clock.output[:4], message.output) == (None, "2027", SENT)
    tape.assert_sent_as_recorded("input")


@replays(
    BOTH,
    "interrupt-two resume-too-few resume-too-few-status resume-two",
    "interrupt-two resume-too-few-plain resume-two",
)
def test_decisions_that_the_server_refuses_can_be_made_again(paused):
    with pytest.raises(AgentError, match="INVALID_APPROVAL"):
        paused.approve()
    assert len(paused.pending) == 2
    assert paused.resume([Approve(), Reject("Not Bob.")]).tool_calls[0].output == SENT


@replays(
    BOTH,
    "interrupt resume-twice resume-twice-status",
    "interrupt resume-nothing-pending resume-nothing-pending-status",
    also={"durable-langgraph": ["interrupt resume-after-message"]},
)
def test_a_resume_that_finds_nothing_waiting_is_no_success(paused):
    with pytest.raises(AgentError) as caught:
        paused.approve()
    assert caught.value.turn.status == "failed"
    assert [call.returned for call in caught.value.turn.tool_calls] == [False]


@replays(BOTH, "history")
def test_a_session_is_reopened_with_its_history(connect):
    session = connect(session_id="earlier")
    [turn] = session.turns
    assert (turn.prompt, turn.text, session.pending) == ("send one", f"Result: {SENT}", [])
    assert [(call.arguments, call.output) for call in turn.tool_calls] == [(TO_ADA, SENT)]


@replays(BOTH, "history-pending resume-approve resume-approve-status")
def test_a_session_is_reopened_with_its_waiting_call(tape, connect):
    session = connect(session_id="earlier")
    assert [call.arguments for call in session.pending] == [TO_ADA]
    assert [call.output for call in session.approve().tool_calls] == [SENT]
    [(sent, recorded)] = tape.posts
    resume = recorded["input"]["resume"]
    if tape.folder == "durable-langgraph":  # Keyed, so that it cannot answer a newer pause.
        resume = {json.loads(tape.recordings[0].answer)["interrupts"][0]["id"]: resume}
    assert sent["input"] == recorded["input"] | {"resume": resume}
