"""The conversation so far, in the shape that each kind of stateless agent takes."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Iterator
from typing import Any

from ...conversation.decisions import Approve, Reject
from ...conversation.embedded_files import mention
from ...conversation.parts import Artifact, Call, Text, as_text
from ...conversation.state import TurnState
from ...transport.json_access import text_at
from ..base import Request
from ..file_parts import PartWriter, chat_part, prompt_content, responses_part
from .tool_results import result_text

Message = dict[str, Any]

_LONGEST_ID = 64
_EMPTY_RESULT = "The tool returned nothing."
_NO_RESULT = "No result was received for this call. It may or may not have run."


def chat_messages(request: Request, write_part: PartWriter = chat_part) -> list[Message]:
    messages, used_ids = request.system_messages, set[str]()
    for turn in request.turns_to_send:
        messages += prompt_of(turn, write_part)
        said = [p for p in said_in(turn) if turn is not request.turn or not _is_ahead(p)]
        for is_call, parts in itertools.groupby(said, lambda p: isinstance(p, Call)):
            if is_call:
                messages += _chat_calls(
                    [(p, call_id(p, used_ids)) for p in parts if isinstance(p, Call)]
                )
            else:
                texts = (part.text for part in parts if isinstance(part, Text))
                messages += [{"role": "assistant", "content": text} for text in texts]
    return messages


def responses_items(request: Request) -> list[Message]:
    """With the item ids that MLflow's agents need."""
    if request.decided and not request.options["send_history"]:
        # The agent finds the call in its own memory, so the id has to be its own, however long.
        return [approval_response(c) | {"approval_request_id": c.id} for c in request.decided]
    items = request.system_messages
    used_ids, used_call_ids = set[str](), set[str]()
    for turn in request.turns_to_send:
        items += prompt_of(turn, responses_part)
        for position, part in enumerate(said_in(turn)):
            if isinstance(part, Call):
                items += call_items(
                    part, call_id(part, used_call_ids), request, is_current=turn is request.turn
                )
            else:
                id = _short(part.id or "")
                if not id or id in used_ids:  # LangGraph would keep one message of each id.
                    id = f"msg_{turn.index}_{position}"
                used_ids.add(id)
                content = [{"type": "output_text", "text": part.text}]
                items.append({"type": "message", "role": "assistant", "id": id, "content": content})
    return items + [approval_response(call) for call in request.decided]


def model_items(request: Request) -> list[Message]:
    """Without item ids, which OpenAI takes for references to items that it has stored."""
    items = responses_items(request)
    for item in items:
        if item.get("type") in ("message", "function_call"):
            del item["id"]
        if item.get("type") == "message":
            item["content"] = item["content"][0]["text"]
    return items


def function_messages(request: Request) -> list[Message]:
    """Chat messages that all have a `content`, then the approvals that this run answers."""
    messages = [message | {"content": message.get("content")} for message in chat_messages(request)]
    decided = request.decided
    return [*messages, *map(_approval_request, decided), *map(approval_response, decided)]


def is_mcp(call: Call) -> bool:
    """Whether the server asked for its approval, and so is the one to get the decision."""
    return text_at(call.approval and call.approval.wire, "type") == "mcp_approval_request"


def _is_ahead(part: Text | Call) -> bool:
    return isinstance(part, Call) and not part.returned


def narrated(turn: TurnState) -> str:
    """All of a turn's answer as one text, for an agent that can be sent no calls."""
    return "\n\n".join(
        f"[Called {part.name} with {as_text(part.arguments)}. Result: {output_text(part)}]"
        if isinstance(part, Call)
        else part.text
        for part in said_in(turn)
    )


def prompt_of(turn: TurnState, write_part: PartWriter) -> list[Message]:
    content = prompt_content(turn, write_part)
    return [{"role": "user", "content": content}] if content else []


def said_in(turn: TurnState) -> list[Text | Call]:
    """The texts and calls to send back.

    No request can hold the calls that a provider ran, or more of an answer's file than its name.
    """
    return [
        Text("text", mention(part.file), None, part.agent, True)
        if isinstance(part, Artifact)
        else part
        for part in turn.parts
        if isinstance(part, Artifact)
        or (
            not part.hosted if isinstance(part, Call) else part.kind == "text" and part.text.strip()
        )
    ]


def _short(id: str) -> str:
    """Foundation models refuse longer ids. Equal ids stay equal, and different ones differ."""
    if len(id) <= _LONGEST_ID:
        return id
    digest = hashlib.sha256(id.encode(errors="replace")).hexdigest()
    return id[: _LONGEST_ID - 16] + digest[:16]


def call_id(call: Call, used: set[str]) -> str:
    """Models refuse a history in which two calls have one id."""
    id = _short(call.id)
    if id in used and not is_mcp(call):
        id = f"call_{call.key.replace('.', '_')}"
    used.add(id)
    return id


def arguments_text(call: Call) -> str:
    """Servers refuse every later request if these are no JSON object, as when they were cut off."""
    return as_text(
        call.arguments if isinstance(call.arguments, dict) else {"input": call.arguments}
    )


def output_text(call: Call) -> str:
    """Models refuse a call that has no result, and some refuse an empty one."""
    return (result_text(call.output, call.files) or _EMPTY_RESULT) if call.returned else _NO_RESULT


def _chat_calls(calls: list[tuple[Call, str]]) -> list[Message]:
    """The message that makes the calls, then their results. Claude refuses an empty `content`."""
    made = [
        {
            "id": id,
            "type": "function",
            "function": {"name": call.name, "arguments": arguments_text(call)},
        }
        for call, id in calls
    ]
    results = [
        {"role": "tool", "tool_call_id": id, "name": c.name, "content": output_text(c)}
        for c, id in calls
    ]
    return [{"role": "assistant", "tool_calls": made}, *results]


def call_items(
    call: Call, id: str, request: Request, *, is_current: bool = False
) -> Iterator[Message]:
    if call.decision and (is_mcp(call) or call.key in request.run.decided):
        yield _approval_request(call)
        if call.key in request.run.decided:
            return
        # An approval is sent once. Sent again, it could run the tool again.
        if isinstance(call.decision, Reject) and not call.returned:
            yield approval_response(call)
            return
    else:
        yield {
            "type": "function_call",
            "id": id,
            "call_id": id,
            "name": call.name,
            "arguments": arguments_text(call),
        }
        if is_current and not call.returned:
            return
    yield {"type": "function_call_output", "call_id": id, "output": output_text(call)}


def _approval_request(call: Call) -> Message:
    """The agent's own item, so that the arguments that run are the very ones it proposed."""
    item = call.approval.wire if call.approval and isinstance(call.approval.wire, dict) else {}
    return item | {"id": _short(call.id)}


def approval_response(call: Call) -> Message:
    response: Message = {
        "type": "mcp_approval_response",
        "approval_request_id": _short(call.id),
        "approve": isinstance(call.decision, Approve),
    }
    if isinstance(call.decision, Reject) and call.decision.reason:
        response["reason"] = call.decision.reason
    return response
