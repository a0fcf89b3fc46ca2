"""Shapes that MLflow's validation would not let through, and those of other chat servers."""

import json

import pytest

from agentwidget import AgentError
from tests.survival.canned import DONE, frames

from .wire import chunk, piece

THOUGHT = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Two and two."}]}


@pytest.fixture
def ask(canned, connect):
    def ask(protocol, *events, end=DONE):
        canned.chunks = [*frames(*events), end]
        return connect(canned.url, protocol=protocol).ask("hi")

    return ask


@pytest.mark.parametrize(
    ("output", "failed"),
    [
        ("Error: KeyError('oslo')", True),
        ("An error occurred while running the tool. Please try again.", True),
        ("Errors this week: 3", False),
    ],
)
def test_an_exception_that_the_agent_caught_fails_its_call(ask, output, failed):
    result = {"type": "function_call_output", "call_id": "c", "output": output}
    turn = ask("responses", {"type": "response.output_item.done", "item": result})
    assert (turn.status, turn.tool_calls[0].failed) == ("completed", failed)


@pytest.mark.parametrize(
    ("protocol", "frame"),
    [
        ("responses", chunk(content="Hello")),
        ("chat", {"type": "response.output_text.delta", "delta": "Hello"}),
    ],
)
def test_a_stream_in_another_protocol_is_no_empty_success(ask, protocol, frame):
    with pytest.raises(AgentError, match="not in the format of this protocol"):
        ask(protocol, frame)
    assert ask(protocol, {"type": "heartbeat"}).status == "completed"


def test_a_name_tag_with_nothing_after_it_is_the_answer(ask):
    turn = ask("chat", chunk(content="<name>Ada</name>"))
    assert (turn.text, turn.agents) == ("<name>Ada</name>", [])


def test_empty_chunks_and_null_counts(ask):
    nothing = {"choices": [], "usage": {"prompt_tokens": None, "completion_tokens": None}}
    turn = ask("chat", chunk(role="assistant"), chunk(content=None), chunk(content="4"), nothing)
    assert (turn.text, turn.usage, turn.unknown_events) == ("4", None, [])


@pytest.mark.parametrize(
    "chunks",
    [
        [chunk(content=[THOUGHT, {"type": "text", "text": "4"}])],
        [chunk(content=[{"type": "thinking", "thinking": "Two and two."}]), chunk(content="4")],
        [chunk(reasoning_content="Two and "), chunk(reasoning_content="two.", content="4")],
    ],
)
def test_reasoning_in_chat_chunks(ask, chunks):
    turn = ask("chat", *chunks)
    assert (turn.text, turn.reasoning) == ("4", "Two and two.")


def test_parallel_calls_arrive_in_pieces(ask):
    pieces = [piece(0, '{"a"', "x", "f"), piece(1, "{", "y", "g"), piece(0, ": 1}"), piece(1, "}")]
    turn = ask("chat", *(chunk(tool_calls=[each]) for each in pieces), chunk("tool_calls"))
    assert [(call.name, call.arguments) for call in turn.tool_calls] == [("f", {"a": 1}), ("g", {})]


def test_cumulative_usage_counts_once(ask):
    used = [{"prompt_tokens": 5, "completion_tokens": count} for count in (1, 2)]
    turn = ask("chat", *(chunk(content="a") | {"usage": usage} for usage in used))
    assert (turn.usage.input, turn.usage.output) == (5, 2)


@pytest.mark.parametrize("by_label", [True, False])
def test_a_chat_agents_sub_agents(ask, by_label):
    deltas = []
    for name in ("billing", "shipping"):
        if by_label:
            deltas.append({"id": f"label-{name}", "content": f"<name>{name}</name>"})
        deltas.append({"id": name, "content": f"From {name}.", "name": None if by_label else name})
    turn = ask("chat", *({"delta": delta} for delta in deltas))
    said = [(part.agent, part.text) for part in turn.parts if part.text]
    assert said == [("billing", "From billing."), ("shipping", "From shipping.")]


def test_an_echoed_prompt_is_not_the_answer(ask):
    messages = [{"role": "user", "content": "hi"}, {"role": "assistant", "content": "Hello."}]
    assert ask("chat", {"messages": messages}).text == "Hello."


def test_an_answer_cut_at_the_token_limit_is_no_success(ask):
    with pytest.raises(AgentError, match="token limit") as caught:
        ask("chat", chunk("length", content="It beg"))
    assert caught.value.turn.text == "It beg"


def test_a_bare_result_and_a_misspelled_ending(ask):
    call = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "not json"}
    usage = {"input_tokens": 3, "output_tokens": 4}
    turn = ask(
        "responses",
        {"type": "response.output_item.done", "item": call},
        {"type": "function_call_output", "call_id": "c", "output": "ok"},
        {"type": "responses.completed", "response": {"usage": usage}},
    )
    assert [(call.arguments, call.output) for call in turn.tool_calls] == [("not json", "ok")]
    assert (turn.usage.output, turn.unknown_events) == (4, [])


@pytest.mark.parametrize("protocol", ["responses", "chat"])
def test_events_of_any_shape_are_kept(ask, protocol):
    odd = [7, "text", [1], {}, {"type": 5}, {"type": "new.event"}]
    assert ask(protocol, *odd).unknown_events == odd


@pytest.mark.parametrize("protocol", ["responses", "chat"])
@pytest.mark.parametrize(
    "error",
    [
        {"error": "out of quota"},
        {"error": {"message": "out of quota", "code": 7}},
        {"error": [{"msg": "out of quota"}]},
        {"error_code": "BAD_REQUEST", "message": "out of quota"},
        {"databricks_output": {"error": {"error_code": "X", "message": "out of quota"}}},
    ],
)
def test_an_error_of_any_shape_fails_the_turn(ask, protocol, error):
    with pytest.raises(AgentError, match="out of quota"):
        ask(protocol, error)


@pytest.mark.parametrize("protocol", ["responses", "chat"])
@pytest.mark.parametrize("body", [{"status": "healthy"}, {"output": "text"}, [1], None])
def test_a_200_that_is_no_answer_is_no_success(canned, connect, protocol, body):
    canned.content_type, canned.chunks = "application/json", [json.dumps(body).encode()]
    with pytest.raises(AgentError, match="not in the format") as caught:
        connect(canned.url, protocol=protocol).ask("hi")
    assert caught.value.turn.unknown_events == [body]


@pytest.mark.parametrize("protocol", ["responses", "chat"])
@pytest.mark.parametrize("data", [b"out of quota", b'{"message": "out of quota"}'])
def test_an_error_that_only_the_events_name_marks_fails_the_turn(ask, protocol, data):
    with pytest.raises(AgentError, match="out of quota"):
        ask(protocol, end=b"event: error\ndata: %b\n\n%b" % (data, DONE))


def test_a_media_type_may_have_capitals(canned, ask):
    canned.content_type = "Text/Event-Stream; charset=UTF-8"
    assert ask("chat", chunk(content="4")).text == "4"


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("text/plain", b"out of quota"),
        ("application/json", b"out of quota"),
        ("application/json", b'{"detail": [{"loc": ["body"], "msg": "out of quota"}]}'),
        ("application/json", b'{"detail": {"message": "out of quota"}}'),
    ],
)
@pytest.mark.parametrize(("protocol", "status"), [("responses", 500), ("invocations", 409)])
def test_an_error_body_of_any_shape_is_shown(canned, connect, protocol, status, content_type, body):
    canned.status, canned.content_type, canned.chunks = status, content_type, [body]
    with pytest.raises(AgentError, match=rf"HTTP {status}\): out of quota"):
        connect(canned.url, protocol=protocol).ask("hi")


def test_results_find_their_calls_in_any_order(ask):
    calls = [{"type": "function_call", "call_id": id, "name": id, "arguments": "{}"} for id in "ab"]
    results = [{"type": "function_call_output", "call_id": id, "output": id * 2} for id in "ba"]
    events = ({"type": "response.output_item.done", "item": item} for item in calls + results)
    turn = ask("responses", *events)
    assert [(call.name, call.output) for call in turn.tool_calls] == [("a", "aa"), ("b", "bb")]
