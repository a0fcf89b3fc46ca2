"""What an invocation is sent: the new message or the decisions, and its routing header."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from typing import Any, Literal
from urllib.parse import quote

from ...conversation.errors import UsageError
from ...conversation.file import File
from ...conversation.parts import Call
from ...conversation.plain_json import plain_json
from ...conversation.state import TurnState
from ...transport.json_access import text_at
from ..base import Request
from ..file_parts import (
    chat_part,
    goes_as_text,
    prompt_content,
    responses_part,
    sent_attachments,
)
from ..formats.history import chat_messages, narrated, prompt_of
from ..formats.langchain import answers_by_interrupt

Dialect = Literal["langgraph", "openai", None]

_LANGGRAPH_ID = re.compile(r"[0-9a-f]{32}")


def routing_header(session_id: str) -> dict[str, str]:
    return {"X-Routing-Key": quote(session_id, safe="!#$&'()*+,/:;=?@[]", errors="replace")}


def dialect_of(config: Any) -> Dialect:
    """The templates' only sign of their framework is what they call their store of sessions."""
    store = text_at(config, "session", "mode") or ""
    if "checkpointer" in store:
        return "langgraph"
    return "openai" if store == "In-process session" else None


def invocation_input(request: Request, dialect: Dialect, *, names_pause: bool) -> Any:
    """`names_pause` keys a LangGraph resume by its interrupt, so that it reaches no newer one."""
    options, turn = request.options, request.turn
    if request.decided:
        core = {"resume": _resume(request.decided, names_pause=names_pause)}
    elif turn.input is not None:
        _require_no(request.files, "input= is sent as it is")
        return turn.input
    elif to_input := options["input"]:
        _require_no([f for f in request.files if not goes_as_text(f)], "input= is given only text")
        text = prompt_content(turn, chat_part)
        return plain_json(to_input(text), "What the `input` function returns")
    else:
        core = {"messages": _new_messages(request, dialect)}
    extras = {
        "actor": request.actor,
        "model": options["model"],
        "custom_inputs": options["custom_inputs"],
    }
    return core | {key: value for key, value in extras.items() if value}


def _require_no(files: Sequence[File], reason: str) -> None:
    if files:
        raise UsageError(
            f"{reason}, which leaves no place for {files[0].name}, so nothing was sent. Leave "
            "input= out, or put the file into it yourself.",
            unsent=True,
        )


def _new_messages(request: Request, dialect: Dialect) -> list[dict[str, Any]]:
    """The server keeps the history, so only a `history=` that it has never seen goes along.

    The templates take calls in different forms, and both take text.
    """
    is_first = all(turn.is_given for turn in request.earlier)
    refused = [] if is_first else _without_refused_files(request.earlier[-1])
    if not is_first:
        request = dataclasses.replace(request, earlier=(), instructions=())
    if dialect == "langgraph":
        *given, prompt = [{"content": ""} | message for message in chat_messages(request)]
        named = {"id": request.turn.runs[0].id} if request.files else {}
        return [*refused, *given, prompt | named]
    messages = request.system_messages
    for turn in request.turns_to_send:
        messages += prompt_of(turn, responses_part if dialect == "openai" else chat_part)
        if turn is not request.turn and (answer := narrated(turn)):
            messages.append({"role": "assistant", "content": answer})
    return messages


def _without_refused_files(turn: TurnState) -> list[dict[str, Any]]:
    """LangGraph keeps a message that it failed on, and replaces it by one with the same id."""
    if not (turn.attachments and turn.runs) or sent_attachments(turn) is turn.attachments:
        return []
    return [message | {"id": turn.runs[0].id} for message in prompt_of(turn, chat_part)]


def _resume(calls: list[Call], *, names_pause: bool) -> Any:
    by_interrupt = answers_by_interrupt(calls)
    (id, answer), *others = by_interrupt.items()
    is_keyed = others or (names_pause and _LANGGRAPH_ID.fullmatch(id or ""))
    return by_interrupt if is_keyed else answer
