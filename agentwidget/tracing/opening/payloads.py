"""Finds the messages in what a span was given and gave back, whichever library recorded it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ...backends.formats.message_events import events_of
from ...backends.formats.responses_items import is_call, is_result
from ...backends.local.pieces import PieceReader
from ...conversation import events as ev
from ...conversation.conversation import Conversation
from ...conversation.errors import RunFailed
from ...conversation.parts import as_text
from ...conversation.state import ConversationState, TurnState
from ...transport.json_access import decoded, dig, items, text_at

_USERS = ("user", "human")
_ROLES = (*_USERS, "assistant", "ai", "system", "developer", "tool")
_ANSWERS_TO_CALLS = ("function_call_output", "mcp_approval_response")
_EARLIER = ("message_history", "chat_history", "history")
_PROMPTS = (
    *("user_prompt", "messages", "input", "inputs", "question", "query", "message", "prompt"),
    *("user_input", "user_message", "user_query", "request", "text", "content", "msg", "q"),
)
_ANSWERS = ("output", "answer", "response", "reply", "result", "final_output", "content", "text")
_WRAPPERS = ("request", "req", "input", "inputs", "model_input", "payload", "body", "state")
_PYDANTIC_ROLES = {"system-prompt": "system", "user-prompt": "user", "text": "assistant"}


class Given(NamedTuple):
    """What a span was given. `is_guess` if that was a bare text, which may be no prompt."""

    messages: list[Any]
    resumes: bool = False
    is_guess: bool = False


def given_in(inputs: Any, *, is_agent: bool) -> Given | None:
    """The messages in a span's inputs. With `is_agent`, a lone text under any name is a prompt."""
    if messages := _messages_in(inputs):
        return Given(messages)
    for fields in levels_of(inputs):
        if (first := fields.get("_original_input")) is not None:  # The Agents SDK's `RunState`.
            return Given(_messages_in(first) or [_user(first)], resumes=True)
        if fields.get("resume") is not None:  # LangGraph's `Command`.
            return Given([], resumes=True)
        lists = {name: found for name, value in fields.items() if (found := _messages_in(value))}
        if whole := next((found for name, found in lists.items() if name not in _EARLIER), None):
            return Given(whole)
        earlier = next(iter(lists.values()), [])
        texts = [fields[name] for name in _PROMPTS if _is_text(fields.get(name))]
        if prompt := texts[0] if texts else items(fields, "user_prompt"):
            return Given([*earlier, _user(prompt)], is_guess=not earlier)
        if earlier:
            return Given(earlier)
    values = inputs.values() if isinstance(inputs, dict) and is_agent else [inputs]
    texts = list(filter(_is_text, values))
    return Given([_user(texts[0])], is_guess=True) if len(texts) == 1 else None


def levels_of(inputs: Any) -> Iterator[dict[str, Any]]:
    """The inputs, and then the request that one of their parameters holds."""
    levels = [inputs] if isinstance(inputs, dict) else []
    for fields in levels:
        yield fields
        inner = [*fields.values()] if len(fields) == 1 else map(fields.get, _WRAPPERS)
        levels += [value for value in inner if isinstance(value, dict)]


def _messages_in(value: Any) -> list[Any]:
    """The value as a list that `events_of` reads; empty if it is no list of messages."""
    listed = value if isinstance(value, list) else [value] if isinstance(value, dict) else []
    messages = [message for each in listed for message in _plain(each)]
    has_one = any(_role(m) in _ROLES + _ANSWERS_TO_CALLS for m in messages if _has_body(m))
    return messages if has_one else []


def transcript_in(outputs: Any) -> list[Any]:
    """The whole conversation, if the outputs are a framework's state that holds it."""
    state = dig(outputs, "_state", "message_history") or dig(outputs, "messages")
    messages = _messages_in(state)
    return messages if any(_role(message) in _USERS for message in messages) else []


def last_turn_of(messages: Sequence[Any]) -> Sequence[Any]:
    asked = (at for at in reversed(range(len(messages))) if _role(messages[at]) in _USERS)
    return messages[next(asked, 0) :]


def conversation_of(messages: Iterable[Any]) -> ConversationState:
    return _folded(events_of(messages, "inherited"))


def answer_in(outputs: Any, *, is_stream: bool = False) -> TurnState:
    """What the outputs say after the last prompt. With `is_stream`, a list of texts is deltas."""
    if transcript := transcript_in(outputs):
        answer = _read(said := last_turn_of(transcript)[1:])
        return answer if answer.text else _read([*said, *_named(outputs)])
    if isinstance(outputs, list):
        return _read(piece for piece in outputs if is_stream or not isinstance(piece, str))
    if isinstance(outputs, str):
        return _read([{"role": "assistant", "content": outputs}])
    answer = _read(_plain(outputs))
    return answer if answer.parts else _read(_named(outputs), answer.custom_outputs)


def _read(pieces: Iterable[Any], custom_outputs: Any = None) -> TurnState:
    reader = PieceReader()
    events: list[ev.Output] = [ev.Asked(()), ev.CustomOutputs(custom_outputs)]
    for piece in pieces:
        with contextlib.suppress(RunFailed):  # It is no part of an answer.
            events += reader.read(_as_event(piece))
    events += reader.flush()
    failure = reader.failure
    ending = ev.Ended("failed", str(failure)) if failure else ev.Ended("completed")
    return _folded([*events, ending]).turns[0]


def _as_event(piece: Any) -> Any:
    """A Responses item within its event, which a span leaves out. Anything else as it is."""
    kind = text_at(piece, "type") or ""
    is_item = "." not in kind and (is_call(kind) or is_result(kind) or kind == "reasoning")
    return {"type": "response.output_item.done", "item": piece} if is_item else piece


def _folded(events: Iterable[ev.Output]) -> ConversationState:
    conversation, turn = Conversation(), -1
    for event in events:
        turn += type(event) is ev.Asked
        if not isinstance(event, ev.Signal | ev.Traced | ev.Moved):
            conversation.apply((turn, 0, event))
    return conversation.state()


def _named(outputs: Any) -> list[Any]:
    """The answer that the outputs hold under a name. A structured one is shown as JSON."""
    for name in _ANSWERS:
        value = dig(outputs, name)
        is_typed = name == "output" and value is not None and "_state" in outputs  # Pydantic AI's.
        if _is_text(value) or (is_typed and dig(value, "approvals") is None):
            return [{"role": "assistant", "content": as_text(value)}]
    return []


def _plain(message: Any) -> Iterator[Any]:
    """LangChain's pairs and Pydantic AI's messages in the chat format, and any other as it is."""
    match message:
        case [str(role), content] if role in _ROLES:
            yield {"role": role, "content": content}
        case {"kind": "request" | "response", "parts": list(parts)}:
            yield from filter(None, map(_pydantic_part, parts))
        case _:
            yield message


def _pydantic_part(part: Any) -> dict[str, Any] | None:
    kind, content = text_at(part, "part_kind") or "", dig(part, "content")
    call = {"call_id": dig(part, "tool_call_id"), "name": text_at(part, "tool_name")}
    if role := _PYDANTIC_ROLES.get(kind):
        return {"role": role, "content": content}
    if kind == "thinking":
        return {"type": "reasoning", "summary": content}
    if kind.endswith("tool-call"):
        return call | {"type": "function_call", "arguments": decoded(part.get("args"))}
    if call["name"]:  # A result, or the error that asks the model to try again.
        has_failed = kind == "retry-prompt" or part.get("outcome") == "failed"
        status = "failed" if has_failed else "completed"
        return call | {"type": "function_call_output", "output": content, "status": status}
    return None


def _role(message: Any) -> str | None:
    return text_at(message, "role") or text_at(message, "type")


def _has_body(message: Any) -> bool:
    """Whether it has a message's content. A record of a person may have a "role" too."""
    names = ("content", "tool_calls", "output", "approve")
    return isinstance(message, dict) and not message.keys().isdisjoint(names)


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _user(content: Any) -> dict[str, Any]:
    return {"role": "user", "content": content}
