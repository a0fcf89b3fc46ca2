import json
import re

import pytest

from agentwidget import AgentError

from .tape import replays

SERVER = "mlflow-agent-server"
TEMPLATES = "mlflow-template-langgraph mlflow-template-openai"
GREETING = "Cześć, świecie!"
TO_TIME = [{"role": "user", "content": "time"}, {"role": "assistant", "content": "Hi"}]


def recorded_trace_id(tape):
    return re.search(r"tr-[0-9a-f]{32}", tape.recordings[-1].answer)[0]


@replays(
    SERVER,
    "probe-durable agent-info probe-retrieve stream",
    also={TEMPLATES: ["probe-durable probe-retrieve stream"]},
)
def test_a_streamed_answer_with_its_trace(tape, connect):
    turn = connect().ask("hello")
    assert (turn.status, turn.text, turn.unknown_events) == ("completed", GREETING, [])
    assert turn.trace_id == recorded_trace_id(tape)
    tape.assert_sent_as_recorded("input", "stream", "background")


@replays(SERVER, "plain-trace", also={TEMPLATES: ["plain"]})
def test_a_blocking_answer_with_its_trace(tape, connect):
    turn = connect(mode="wait").ask("hello")
    assert (turn.text, turn.trace_id) == (GREETING, recorded_trace_id(tape))
    tape.assert_sent_as_recorded("input", "stream")


@replays(SERVER, "plain", "unknown-fields", "background-ignored", "invocations")
def test_an_answer_without_a_trace(tape, connect):
    turn = connect(tape.recordings[0].path).ask("hello")
    assert (turn.text, turn.trace_id) == (GREETING, None)


@replays(SERVER, "tool")
def test_a_tool_call(connect):
    turn = connect().ask("time")
    [call] = turn.tool_calls
    assert (call.name, call.arguments) == ("get_tide", {"port": "Gdynia"})
    assert (call.output, turn.text) == ("high at 14:05", "High tide is at 14:05.")


@replays("mlflow-template-openai", "tool")
def test_mixed_up_ids_and_two_model_calls(tape, connect):
    turn = connect().ask("time")
    [call] = turn.tool_calls
    assert (call.name, call.output) == ("get_current_time", "2027-01-02T16:38:43.253516")
    assert (turn.text, turn.unknown_events) == (f"Let me look.\n\nResult: {call.output}", [])
    assert turn.trace_id == recorded_trace_id(tape)


@replays(SERVER, "custom", "custom-stream")
def test_custom_inputs_and_context(tape, connect):
    mode = "stream" if tape.recordings[0].events else "wait"
    turn = connect(mode=mode, custom_inputs={"id": 5}, session_id="c1", actor="ada").ask("echo")
    assert turn.custom_outputs["inputs"] == {"id": 5}
    [(sent, recorded)] = tape.posts
    assert sent == recorded


@replays(SERVER, "reasoning-citation")
def test_reasoning_and_a_citation_appear_once(connect):
    turn = connect().ask("think")
    assert (turn.reasoning, turn.text) == ("Check the table.", "High tide is at 14:05.")
    assert [(c.title, c.url) for c in turn.citations] == [
        ("Tide tables", "https://example.com/tides")
    ]


@replays("mlflow-template-langgraph", "reasoning")
def test_reasoning_as_a_json_string_is_never_shown_as_text(connect):
    session = connect()
    shown = [event.text for event in session.stream("think") if event.type.startswith("text")]
    assert shown == ["It is ", "four.", "It is four."]
    assert session.turns[0].reasoning == "Two and two."


@replays(SERVER, "approval approval-approve", "approval approval-reject")
def test_an_mcp_approval(tape, connect):
    session = connect()
    assert session.ask("send one").status == "interrupted"
    [call] = session.pending
    assert (call.name, call.arguments) == ("send_message", {"recipient": "Ada"})
    if tape.recordings[1].name == "approval-approve":
        assert (session.approve().text, call.output) == ("Sent.", "sent")
    else:
        assert (session.reject().text, call.returned) == ("Not sent.", False)
    tape.assert_sent_as_recorded("input", "stream")


@replays(SERVER, "fail", also={TEMPLATES: ["fail"]})
def test_done_after_an_error_is_no_success(connect):
    with pytest.raises(AgentError, match=r"scripted \w+ failure") as caught:
        connect().ask("fail")
    assert caught.value.turn.text.startswith("Half an ")


@replays(SERVER, "error-event")
def test_an_error_event_keeps_its_trace(tape, connect):
    with pytest.raises(AgentError, match=r"scripted error event \(quota\)") as caught:
        connect().ask("error event")
    assert caught.value.turn.trace_id == recorded_trace_id(tape)


@replays("mlflow-template-openai", "reasoning")
def test_a_model_that_the_template_cannot_read(connect):
    with pytest.raises(AgentError, match="validation error for ResponseTextDeltaEvent"):
        connect().ask("think")


@replays(
    SERVER,
    "fail-plain",
    "messages-400",
    "string-input-400",
    also={"mlflow-template-openai": ["history-parts-id", "history-verbatim"]},
)
def test_an_http_error_shows_the_servers_text(tape, connect):
    with pytest.raises(AgentError) as caught:
        connect(mode="wait").ask("fail")
    assert json.loads(tape.recordings[0].answer)["detail"] in str(caught.value)


@replays("mlflow-template-langgraph", "history-parts-id")
def test_history_has_the_shape_that_every_template_takes(tape, connect):
    assert connect(mode="wait", history=TO_TIME).ask("count").text.endswith("user,assistant,user")
    [(sent, recorded)] = tape.posts
    assert sent["input"][1].pop("id") and recorded["input"][1].pop("id")
    assert sent["input"] == recorded["input"]


@replays("mlflow-template-langgraph", "plain history-verbatim")
def test_history_with_a_tool_call(tape, connect):
    first, second = tape.recordings
    first.answer = json.dumps({"output": second.body["input"][1:-1]})
    session = connect()
    session.ask("time")
    assert session.ask("count").text.endswith("user,assistant,assistant,tool,assistant,user")
    sent, recorded = tape.posts[1]
    for part in (part for item in recorded["input"][1:-1] for part in item.get("content", [])):
        del part["annotations"]
    assert sent["input"] == recorded["input"]
