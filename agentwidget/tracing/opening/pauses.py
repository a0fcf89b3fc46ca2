"""Which calls a traced run paused on, and what the next run's request decided about them."""

from __future__ import annotations

import ast
import contextlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from ...backends.formats.langchain import LangChainReader, wire_of
from ...conversation import events as ev
from ...conversation.decisions import Approve, Decision, Edit, Reject, Respond
from ...conversation.parts import Call, Part
from ...transport.json_access import decoded, dig, items, text_at
from ..waterfall import Span
from .payloads import levels_of

PYDANTIC_STREAM = "Agent.run_stream"
"""How the name of such a span begins."""
_SDK_DECISIONS = ("approve", "reject")


def gates_in(parts: Sequence[Part], spans: Sequence[Span]) -> list[ev.ApprovalRequested]:
    """The requests for a decision with which a run ended."""
    calls = [p for p in parts if isinstance(p, Call) and not (p.returned or p.hosted)]
    if asked := [call.approval for call in calls if call.approval]:
        return [replace(approval, key="") for approval in asked]
    if interrupts := dict.fromkeys(span.interrupt for span in spans if span.interrupt):
        reader = LangChainReader(spans[0].id, calls)
        found = dict(pair for text in interrupts for pair in _interrupts_in(text))
        return [gate for id, value in found.items() for gate in reader.interrupt(id, value)]
    agents = [span for span in spans if span.type == "AGENT"] if calls else []
    outputs = (dig(decoded(span.outputs), "output") for span in agents)
    deferred = {text_at(c, "tool_call_id") for each in outputs for c in items(each, "approvals")}
    # These spans do not say why they ended, but their runners leave a call open only to pause.
    is_sdk = any(span.name.startswith(("AgentRunner.", PYDANTIC_STREAM)) for span in agents)
    return [
        ev.ApprovalRequested(call.id, call.name, call.arguments, _SDK_DECISIONS)
        for call in calls
        if is_sdk or call.id in deferred
    ]


def _interrupts_in(text: str) -> Iterator[tuple[str | None, Any]]:
    """The id and the value of each interrupt in a repr, which is parsed and never run."""
    try:
        calls = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        calls = []
    found = [c for c in calls if isinstance(c.func, ast.Name) and c.func.id == "Interrupt"]
    for call in found:
        fields = {keyword.arg: _literal(keyword.value) for keyword in call.keywords}
        yield text_at(fields, "id"), fields.get("value")
    if not found:
        yield None, text


def _literal(node: ast.expr) -> Any:
    """An expression's value as JSON, or else its text."""
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        return decoded(json.dumps(ast.literal_eval(node), default=str))
    return ast.unparse(node)


def decisions_in(
    inputs: Any, messages: Sequence[Any], waiting: Sequence[Call]
) -> dict[str, Decision]:
    """The decisions in a request, by call key. A call with no readable one is left out."""
    by_id: dict[Any, Decision | None] = {
        text_at(message, "approval_request_id"): _verdict(message["approve"], message.get("reason"))
        for message in messages
        if dig(message, "approve") is not None
    }
    for fields in levels_of(inputs):
        by_id |= _of_pydantic_ai(dig(fields, "deferred_tool_results", "approvals"))
        by_id |= _of_agents_sdk(dig(fields, "_context", "_approvals"))
        if (resume := fields.get("resume")) is not None:
            by_id |= _of_langgraph(resume, waiting)
    return {call.key: decision for call in waiting if (decision := by_id.get(call.id))}


def _verdict(is_approved: Any, reason: Any = None) -> Decision:
    return Approve() if is_approved else Reject(reason if isinstance(reason, str) else None)


def _of_pydantic_ai(approvals: Any) -> Iterator[tuple[str, Decision]]:
    for id, said in approvals.items() if isinstance(approvals, dict) else ():
        if isinstance(arguments := dig(said, "override_args"), dict):
            yield id, Edit(arguments, replace=True)
        else:
            is_approved = said is True or dig(said, "kind") == "tool-approved"
            yield id, _verdict(is_approved, dig(said, "message"))


def _of_agents_sdk(approvals: Any) -> Iterator[tuple[str, Decision]]:
    for record in approvals.values() if isinstance(approvals, dict) else ():
        yield from ((str(id), Approve()) for id in items(record, "approved"))
        for id in map(str, items(record, "rejected")):
            yield id, Reject(text_at(record, "rejection_messages", id))


def _of_langgraph(resume: Any, waiting: Sequence[Call]) -> Iterator[tuple[str, Decision | None]]:
    """The value is one interrupt's answer, or has each one's under its id."""
    asked: dict[str, list[Call]] = {}
    for call in waiting:
        id = str(wire_of(call, "interrupt"))
        asked.setdefault(id if dig(resume, id) is not None else "", []).append(call)
    for id, calls in asked.items():
        answer = resume[id] if id else resume
        for call, said in zip(calls, items(answer, "decisions") or [answer], strict=False):
            yield call.id, Respond(answer) if call.is_question else _langchain_decision(said)


def _langchain_decision(said: Any) -> Decision | None:
    match said:
        case {"type": "approve" | "reject" as kind}:
            return _verdict(kind == "approve", said.get("message"))
        case {"type": "edit", "edited_action": {"args": dict(arguments)}}:
            return Edit(arguments, replace=True)
        case {"type": "respond", "message": message} if message is not None:
            return Respond(message)
    return None
