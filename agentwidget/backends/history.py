"""The conversation so far, in the shape that each kind of stateless agent takes."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Iterator
from typing import Any

from ..conversation.decisions import Approve, Reject
from ..conversation.parts import Text, ToolCall, as_text
from ..conversation.turn import Turn
from .base import Request

Message = dict[str, Any]

_LONGEST_ID = 64
_NO_RESULT = "No result was received for this call. It may or may not have run."


def plain_messages(request: Request) -> list[Message]:
    messages = _instructions(request)
    for turn in _turns(request):
        messages += _prompt(turn)
        if text := turn.text:
            messages.append({"role": "assistant", "content": text})
    return messages


def chat_messages(request: Request) -> list[Message]:
    messages = _instructions(request)
    for turn in _turns(request):
        messages += _prompt(turn)
        for is_call, parts in itertools.groupby(turn.parts, lambda p: isinstance(p, ToolCall)):
            if is_call:
                messages += _chat_calls([part for part in parts if isinstance(part, ToolCall)])
            else:
                texts = (p.text for p in parts if isinstance(p, Text) and p.kind == "text")
                messages += [{"role": "assistant", "content": text} for text in texts if text]
    return messages


def responses_items(request: Request) -> list[Message]:
    if request.run.decided and not request.options.send_history:
        # The agent finds the call in its own memory, so the id has to be its own, however long.
        return [_approval_response(c) | {"approval_request_id": c.id} for c in request.run.decided]
    items = _instructions(request)
    used_ids: set[str] = set()
    for turn in _turns(request):
        items += _prompt(turn)
        for position, part in enumerate(turn.parts):
            if isinstance(part, ToolCall):
                items += _call_items(part, request, is_current=turn is request.turn)
            elif part.kind == "text" and (text := part.text):
                id = _short(part.id or "")
                if not id or id in used_ids:  # LangGraph would keep one message of each id.
                    id = f"msg_{turn.index}_{position}"
                used_ids.add(id)
                content = [{"type": "output_text", "text": text}]
                items.append({"type": "message", "role": "assistant", "id": id, "content": content})
    return items + [_approval_response(call) for call in request.run.decided]


def approval_items(request: Request) -> list[Message]:
    """Only the requests that this run answers, and their answers."""
    decided = request.run.decided
    return [*map(_approval_request, decided), *map(_approval_response, decided)]


def _turns(request: Request) -> list[Turn]:
    unseen = all(turn.source == "history" for turn in request.earlier)
    earlier = request.earlier if request.options.send_history or unseen else []
    return [*earlier, request.turn]


def _instructions(request: Request) -> list[Message]:
    if len(_turns(request)) <= len(request.earlier):
        return []
    return [{"role": told.role, "content": told.content} for told in request.instructions]


def _prompt(turn: Turn) -> list[Message]:
    return [{"role": "user", "content": turn.prompt}] if turn.prompt else []


def _short(id: str) -> str:
    """Foundation models refuse longer ids. Equal ids stay equal, and different ones differ."""
    if len(id) <= _LONGEST_ID:
        return id
    digest = hashlib.sha256(id.encode(errors="replace")).hexdigest()
    return id[: _LONGEST_ID - 16] + digest[:16]


def _output(call: ToolCall) -> str:
    """Models refuse a call that has no result."""
    return as_text(call.output) if call.returned else _NO_RESULT


def _chat_calls(calls: list[ToolCall]) -> list[Message]:
    made = [
        {
            "id": _short(call.id),
            "type": "function",
            "function": {"name": call.name, "arguments": as_text(call.arguments)},
        }
        for call in calls
    ]
    results = [
        {"role": "tool", "tool_call_id": _short(c.id), "name": c.name, "content": _output(c)}
        for c in calls
    ]
    return [{"role": "assistant", "content": "", "tool_calls": made}, *results]


def _call_items(call: ToolCall, request: Request, *, is_current: bool) -> Iterator[Message]:
    id = _short(call.id)
    if call.approval and call.decision:
        yield _approval_request(call)
        if call in request.run.decided:
            return
        # An approval is sent once. Sent again, it could run the tool again.
        if isinstance(call.decision, Reject) and not call.returned:
            yield _approval_response(call)
            return
    else:
        arguments = as_text(call.arguments)
        yield {
            "type": "function_call",
            "id": id,
            "call_id": id,
            "name": call.name,
            "arguments": arguments,
        }
        if is_current and not call.returned:
            return
    yield {"type": "function_call_output", "call_id": id, "output": _output(call)}


def _approval_request(call: ToolCall) -> Message:
    """The agent's own item, so that the arguments that run are the very ones it proposed."""
    item = call.approval.wire if call.approval and isinstance(call.approval.wire, dict) else {}
    return item | {"id": _short(call.id)}


def _approval_response(call: ToolCall) -> Message:
    response: Message = {
        "type": "mcp_approval_response",
        "approval_request_id": _short(call.id),
        "approve": isinstance(call.decision, Approve),
    }
    if isinstance(call.decision, Reject) and call.decision.reason:
        response["reason"] = call.decision.reason
    return response
