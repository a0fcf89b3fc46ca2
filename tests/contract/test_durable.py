import pytest

from agentwidget import AgentError
from tests.widget.page import page_of

from .tape import replays

BOTH = "durable-langgraph durable-openai"
GREETING = "Cześć, świecie!"
WORDS = "w0 w1 w2 w3 w4 w5 "


@replays(BOTH, "probe-bad-id ui-config ui-models stream stream-status", "replay-as-stream")
def test_a_streamed_answer(tape, connect):
    session = connect()
    turn = session.ask("hello")
    assert (turn.status, turn.text, turn.unknown_events) == ("completed", GREETING, [])
    [(sent, recorded)] = tape.posts
    assert sent.keys() == recorded.keys()
    assert sent["session_id"] == session.session_id


@replays(BOTH, "ui-config ui-models")
def test_the_chat_page_lists_the_models(connect):
    with page_of(connect()) as page:
        page.connect()
        assert page.request("settings")["models"] == ["system.ai.claude-sonnet-4-5"]


@replays(BOTH, "plain", "replay-same-id")
def test_a_blocking_answer(tape, connect):
    assert connect(mode="wait").ask("hello").text == GREETING
    tape.assert_sent_as_recorded("stream", "background")


@replays(BOTH, "background background-queued background-active background-done")
def test_a_background_run_is_polled(tape, connect):
    assert connect(mode="background").ask("slow").text == WORDS
    tape.assert_sent_as_recorded("input", "stream", "background")


@replays(
    BOTH,
    "background-stream background-stream-events",
    "background-stream queued-events",
    also={"durable-user-auth": ["probe-bad-id background-stream background-stream-events"]},
)
def test_a_receipt_is_followed_to_its_events(connect):
    assert connect().ask("hello").text == GREETING


@replays(BOTH, "tool tool-status", "pg-tool")
def test_a_tool_call_is_paired_with_its_result(tape, connect):
    turn = connect().ask("time")
    [call] = turn.tool_calls
    assert (call.name, call.arguments, call.output[:11]) == ("get_current_time", {}, "2027-01-02T")
    assert turn.text == f"Let me look.\n\nResult: {call.output}"
    tape.assert_sent_as_recorded("input", "stream")


@replays(BOTH, "stream stream-status turn-2-new-message-only")
def test_a_second_turn_sends_the_new_message_alone(tape, connect):
    session = connect()
    session.ask("hello")
    assert session.ask("count").text.endswith("user,assistant,user")
    tape.assert_sent_as_recorded("input")


@replays(BOTH, "silence")
def test_deltas_around_a_silence(connect):
    assert connect().ask("pause").text == "before after"


@replays("durable-openai", "reasoning-content")
def test_reasoning_is_kept_apart(connect):
    turn = connect().ask("think")
    assert (turn.text, turn.reasoning) == ("It is four.", "Two and two.")


@replays(
    BOTH,
    "reconnect-1 reconnect-2",
    also={"durable-langgraph": ["crash-1 crash-2 crash-status"]},
)
def test_a_cut_stream_is_rejoined_and_its_text_appears_once(tape, connect):
    assert connect().ask("slow").text == WORDS
    assert len(tape.posts) == 1


@replays(BOTH, "background-stream background-stream-events stream-status events-after-end")
def test_the_empty_stream_after_the_last_event_ends_the_rejoining(tape, connect):
    events = tape.recordings[1]
    events.answer = events.answer.replace('{"type": "run.completed"}', '{"type": "checkpoint"}')
    assert connect().ask("hello").text == GREETING


@replays(BOTH, "fail fail-status")
def test_a_failed_stream_keeps_its_text(connect):
    with pytest.raises(AgentError, match=r"agent invocation failed.*log") as caught:
        connect().ask("fail")
    assert (caught.value.turn.status, caught.value.turn.text) == ("failed", "Half an answer")


@replays(
    BOTH,
    "fail-plain fail-status",
    "no-session fail-status",
    "string-input fail-status",
    also={"durable-openai": ["reasoning reasoning-status"]},
)
def test_an_opaque_failure_points_to_the_log(tape, connect):
    with pytest.raises(AgentError, match=r"agent invocation failed.*log"):
        connect(mode="stream" if tape.recordings[0].events else "wait").ask("fail")


@replays(BOTH, "pg-nul-character unknown-id-404")
def test_a_plain_text_500_is_not_sent_again(connect):
    with pytest.raises(AgentError, match="Internal Server Error"):
        connect().ask("a\0b")


@replays(BOTH, "bad-id-422", "unknown-field-422", "conflict-409")
def test_a_refused_request_shows_the_servers_reason(tape, connect):
    reasons = r"valid UUID.*body\.id|not permitted.*body\.custom_inputs|already used"
    with pytest.raises(AgentError, match=rf"HTTP {tape.recordings[0].status}.*({reasons})"):
        connect().ask("hello")


@replays(
    BOTH,
    "background unknown-id-404",
    "background-stream unknown-events-404",
    also={"durable-user-auth": ["background-stream status-other-user"]},
)
def test_a_run_that_the_server_does_not_know_fails(tape, connect):
    mode = "stream" if "events" in tape.recordings[1].name else "background"
    with pytest.raises(AgentError, match="no longer knows this run"):
        connect(mode=mode).ask("slow")


@replays("durable-user-auth", "no-user-token", "background-stream probe-unknown-id")
def test_an_app_that_acts_as_the_user_says_so(connect):
    with pytest.raises(AgentError, match=r"MCP_USER_AUTH_REQUIRED.*user authorization"):
        connect(mode="background").ask("hello")


@replays("durable-custom", "ui-config string", "object", "null")
def test_a_custom_handler_may_return_any_json(tape, connect):
    given = tape.recordings[-1].body["input"]
    turn = connect(protocol="invocations", mode="wait").ask(input=given)
    assert turn.status == "completed"
    if given == "object":
        assert turn.custom_outputs == {"answer": 42}
    else:
        assert turn.text == ("just text" if given == "string" else "")
    assert given is None or tape.posts[0][0]["input"] == given


@replays("durable-custom", "events-stream events-stream-status")
def test_a_custom_handlers_events_are_kept(tape, connect):
    turn = connect(protocol="invocations").ask(input="events")
    assert turn.text.startswith("no id here")
    assert (turn.unknown_events, turn.custom_outputs) == ([{"progress": 0.5}], {"answer": 42})
    tape.assert_sent_as_recorded("input", "stream")


@replays("durable-custom", "needs-consent", "needs-consent-stream needs-consent-stream-status")
def test_a_coded_error_names_its_integration(connect):
    with pytest.raises(AgentError, match=r"Connect the calendar first.*calendar.*Sign in"):
        connect(protocol="invocations").ask(input="needs-consent")
