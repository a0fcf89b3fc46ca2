"""Events of any shape, through every reader: an `AgentError` of ours, or nothing."""

import copy
import json
import os
import random

import pytest

from agentwidget import AgentError, Approve, Respond, Session

from .canned import DONE, frames
from .snapshot import snapshot

ROUNDS = int(os.environ.get("AGENTWIDGET_FUZZ_ROUNDS", "100"))
JUNK = [None, True, 0, -1, 1.5, 10**30, "", "x", "\ud83d\0", "<think>", '[{"', [], {}, [[]], [None]]
JUNK += [{"type": []}, [{"type": {}}], {"text": 1}, "tool", "error", "message", "interrupt"]

CALL = {"name": "pay", "args": {"n": 1}, "id": "c", "call_id": "c", "description": "Pay"}
TEXT = [
    {"type": "reasoning", "summary": [{"text": "Hm"}]},
    {"type": "output_text", "text": "Hi", "annotations": [{"url": "u", "title": "t"}]},
]
USAGE = {"input_tokens": 1, "output_tokens": 2}
MESSAGES = [
    {"type": "ai", "id": "m", "content": TEXT, "tool_calls": [CALL], "usage_metadata": USAGE},
    {"role": "assistant", "name": "a", "additional_kwargs": {"reasoning_content": "Hm"}},
    {"role": "tool", "content": "Paid", "tool_call_id": "c", "name": "pay", "status": "error"},
    {"role": "tool", "content": TEXT},
]
CONFIG = {"action_name": "pay", "allowed_decisions": ["approve"]}
PAUSE = {"action_requests": [CALL], "review_configs": [CONFIG]}
ITEMS = [
    {"type": "message", "role": "assistant", "id": "m", "content": TEXT},
    {"type": "function_call", "call_id": "c", "name": "pay", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "c", "output": "Paid"},
    {"type": "mcp_approval_request", "id": "a", "name": "pay", "arguments": "{}"},
    {"type": "mcp_call", "approval_request_id": "a", "name": "pay", "output": "Paid"},
]
PIECE = {"index": 0, "id": "c", "function": {"name": "pay", "arguments": "{}"}}
SAID = {"role": "assistant", "id": "m", "name": "a", "content": TEXT, "tool_calls": [PIECE]}
RIDERS = {"custom_outputs": {"a": 1}, "databricks_output": {"trace": {"info": {"trace_id": "t"}}}}
SAMPLES = {
    "invocations": [
        {"type": "run.started"},
        {"type": "delta", "content": "Hi", "id": "m"},
        {"type": "interrupt", "id": "i", "value": PAUSE},
        *({"type": "message", "message": message} for message in MESSAGES),
    ],
    "responses": [
        {"type": "response.output_text.delta", "delta": "Hi", "item_id": "m", **RIDERS},
        {"type": "response.reasoning_summary_text.delta", "delta": "Hm"},
        {"type": "response.output_text.annotation.added", "annotation": {"url": "u"}},
        {"type": "response.resumed", "conversation_id": "c"},
        {"type": "response.completed", "response": {"output": ITEMS, "usage": USAGE}},
        {"type": "error", "error": {"message": "No", "code": "x", "loc": ["a"]}},
        {"output": ITEMS, "status": "completed", "usage": USAGE},
        *({"type": "response.output_item.done", "item": item} for item in ITEMS),
    ],
    "chat": [
        {"choices": [{"delta": SAID, "finish_reason": "stop"}], "usage": USAGE, **RIDERS},
        {"delta": SAID},
        {"messages": [SAID, MESSAGES[2]]},
    ],
}


def mangled(value, chance):
    """The value with some of its parts dropped, or swapped for junk."""
    if chance.random() < 0.08:
        return copy.deepcopy(chance.choice(JUNK))
    if isinstance(value, dict):
        return {k: mangled(v, chance) for k, v in value.items() if chance.random() > 0.05}
    return [mangled(item, chance) for item in value] if isinstance(value, list) else value


def survives(step):
    try:
        step()
    except AgentError as error:
        if error.__cause__:
            raise  # It wraps some other exception.


@pytest.mark.parametrize("protocol", SAMPLES)
def test_events_of_any_shape(canned, tmp_path, protocol):
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        events = [mangled(chance.choice(SAMPLES[protocol]), chance) for _ in range(8)]
        ending = frames({"type": "run.completed"}) if protocol == "invocations" else [DONE]
        canned.status, canned.content_type = 200, "text/event-stream"
        canned.chunks = [*frames(*events), b"data: {not json\n\nid: \xff\n\n", *ending]
        canned.state["output"] = mangled({"output": MESSAGES, "status": "completed"}, chance)
        if seed % 4 == 0 and protocol != "invocations":
            canned.status, canned.content_type = chance.choice([200, 400, 500]), "application/json"
            canned.chunks = [json.dumps(events[0]).encode()]
        with Session(canned.url, protocol=protocol) as session:
            survives(lambda: session.ask("go"))
            answers = [Respond("x") if call.is_question else Approve() for call in session.pending]
            survives(lambda answers=answers: session.resume(answers))
            survives(lambda: session.ask("more"))
            session.save(tmp_path / "chat.jsonl")
            assert snapshot(Session.load(tmp_path / "chat.jsonl")) == snapshot(session), seed


@pytest.mark.parametrize("state", [None, "text", [], {"status": []}, {"status": "lost"}])
def test_a_status_of_any_shape_is_an_error_not_a_hang(canned, state):
    canned.state = state
    with pytest.raises(AgentError, match="not one that a DurableAgentServer gives"):
        Session(canned.url, protocol="invocations").ask("go")


def test_an_absurd_event_id_is_ignored(canned):
    delta, end = frames({"type": "delta", "content": "Hi"}, {"type": "run.completed"})
    canned.chunks = [b"id: " + b"9" * 5000 + b"\n", delta, end]
    assert Session(canned.url, protocol="invocations").ask("go").text == "Hi"
