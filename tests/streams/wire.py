"""Short ways to write events of the two formats."""

import json

from tests.survival.canned import frames

AGENT_SERVER = {"use_case": "agent", "agent_api": "responses"}
ARGUMENTS = '{"q": 1}'
COMPLETED = {"type": "response.completed", "response": {"status": "completed"}}


def delta(text, id="m", **fields):
    return {"type": "response.output_text.delta", "delta": text, "item_id": id, **fields}


def thought(text, id="r", **fields):
    return delta(text, id, **fields) | {"type": "response.reasoning_summary_text.delta"}


def added(item, index=0):
    return {"type": "response.output_item.added", "item": item, "output_index": index}


def done(item, **fields):
    return {"type": "response.output_item.done", "item": item, **fields}


def completed(*output, **fields):
    return {"type": "response.completed", "response": {"output": output, **fields}}


def message(text, id="m"):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "role": "assistant", "id": id, "content": content}


def reasoning(*texts, id="r"):
    summary = [{"type": "summary_text", "text": text} for text in texts]
    return {"type": "reasoning", "id": id, "summary": summary}


def call(id="c", name="lookup", arguments="{}"):
    return {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}


def result(output, id="c"):
    return {"type": "function_call_output", "call_id": id, "output": output}


def chunk(finish_reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def piece(index, arguments, id=None, name=None):
    return {"index": index, "id": id, "function": {"name": name, "arguments": arguments}}


def body(*events):
    return b"".join(frames(*events))


def calls_of(turn):
    return [(call.name, call.arguments) for call in turn.tool_calls]


def pieces(*given, finish=None):
    return chunk(finish, tool_calls=list(given))


def order(turn):
    return [getattr(part, "text", None) or part.name for part in turn.parts]


def unstreamed(canned, play, protocol, answer):
    canned.content_type = "application/json"
    return play(protocol, json.dumps(answer).encode())
