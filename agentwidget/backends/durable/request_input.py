"""What an invocation is sent: the new message or the decisions, and its routing header."""

from __future__ import annotations

import re
from typing import Any
from urllib.parse import quote

from ...conversation.parts import Call
from ...conversation.plain_json import plain_json
from ..base import Request
from ..formats.langchain import answers_by_interrupt

_LANGGRAPH_ID = re.compile(r"[0-9a-f]{32}")


def routing_header(session_id: str) -> dict[str, str]:
    return {"X-Routing-Key": quote(session_id, safe="!#$&'()*+,/:;=?@[]", errors="replace")}


def invocation_input(request: Request, *, names_pause: bool) -> Any:
    """`names_pause` keys a LangGraph resume by its interrupt, so that it reaches no newer one."""
    options, turn = request.options, request.turn
    if request.decided:
        core = {"resume": _resume(request.decided, names_pause=names_pause)}
    elif turn.input is not None:
        return turn.input
    elif to_input := options["input"]:
        return plain_json(to_input(turn.prompt), "What the `input` function returns")
    else:
        core = {"messages": _new_messages(request)}
    extras = {
        "actor": request.actor,
        "model": options["model"],
        "custom_inputs": options["custom_inputs"],
    }
    return core | {key: value for key, value in extras.items() if value}


def _new_messages(request: Request) -> list[dict[str, Any]]:
    """The server keeps the history, so only a `history=` that it has never seen goes along."""
    if all(turn.is_given for turn in request.earlier):
        return request.messages
    return [{"role": "user", "content": request.turn.prompt}]


def _resume(calls: list[Call], *, names_pause: bool) -> Any:
    by_interrupt = answers_by_interrupt(calls)
    (id, answer), *others = by_interrupt.items()
    is_keyed = others or (names_pause and _LANGGRAPH_ID.fullmatch(id or ""))
    return by_interrupt if is_keyed else answer
