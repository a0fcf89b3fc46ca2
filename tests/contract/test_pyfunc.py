import json

import pytest

from agentwidget import AgentError

from .tape import replays

ALL = "pyfunc-responses pyfunc-chat-agent pyfunc-chat-model"


@pytest.fixture
def served(tape, connect):
    protocol = "responses" if tape.folder == "pyfunc-responses" else "chat"
    return lambda **options: connect("/invocations", protocol=protocol, **options)


@replays(ALL, "predict-stream", "serve", "serve-stream")
def test_the_answer_of_each_interface(tape, served):
    turn = served(custom_inputs={"id": 5}).ask("time")
    calls = [(call.name, call.arguments, call.output) for call in turn.tool_calls]
    if tape.folder == "pyfunc-chat-model":
        assert (turn.text, calls) == ("Cześć, świecie!", [])
    else:
        assert turn.text == "High tide is at 14:05."
        assert calls == [("get_tide", {"port": "Gdynia"}, "high at 14:05")]
    has_outputs = "custom_outputs" in tape.recordings[0].answer
    assert turn.custom_outputs == ({"inputs": {"id": 5}} if has_outputs else None)
    assert turn.unknown_events == []
    tape.assert_sent_as_recorded("input", "messages", "custom_inputs")


@replays(ALL, "serve-context")
def test_context(tape, served):
    served(mode="wait", custom_inputs={"id": 5}, session_id="c1", actor="ada").ask("time")
    [(sent, recorded)] = tape.posts
    assert sent == recorded


@replays(ALL, "serve-return-trace")
def test_databricks_options(tape, served):
    assert served(databricks_options={"return_trace": True}).ask("time").status == "completed"
    tape.assert_sent_as_recorded("databricks_options")


@replays(ALL, "serve-wrong-key", also={"pyfunc-chat-agent": ["serve-tool-without-name"]})
def test_a_refusal_shows_the_servers_text(tape, served):
    with pytest.raises(AgentError) as caught:
        served().ask("time")
    assert json.loads(tape.recordings[0].answer)["message"][:200] in str(caught.value)
