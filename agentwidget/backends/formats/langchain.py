"""LangChain's messages and LangGraph's interrupts as JSON, and the value that resumes a graph."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from ...conversation import events as ev
from ...conversation.decisions import DECISION_TYPES, Edit, Reject, Respond
from ...conversation.parts import Call, as_text
from ...transport.json_access import dig, items, text_at
from .call_matcher import CallMatcher
from .common_fields import arguments_of, tokens_used
from .content import plain_text
from .reasoning_splitter import ReasoningSplitter


class LangChainReader:
    """The reader of one run's messages and interrupts. `carried` are the calls still open."""

    def __init__(self, run_id: str, carried: Iterable[Call]) -> None:
        self.splitter = ReasoningSplitter()
        self.calls = CallMatcher(run_id, carried)
        self._positions = itertools.count()

    def flush(self) -> Iterator[ev.Event]:
        yield from self.splitter.flush()
        yield from self.calls.settle()

    def answer(self, message: dict[str, Any]) -> Iterator[ev.Event]:
        id, calls = text_at(message, "id"), items(message, "tool_calls")
        if any(self.calls.is_carried(text_at(call, "id")) for call in calls):
            message = {}  # A resumed graph repeats the message that paused, text and tokens too.
        if thought := text_at(message, "additional_kwargs", "reasoning_content"):
            yield ev.ReasoningDone(thought, id)
        if content := message.get("content"):
            yield from self.calls.settle()
            yield from self.splitter.message(content, id, text_at(message, "name"))
        for call in calls:
            name = text_at(call, "name") or "tool"
            yield from self.calls.call(text_at(call, "id"), name, arguments_of(dig(call, "args")))
        if usage := tokens_used(message.get("usage_metadata")):
            yield usage

    def result(self, message: dict[str, Any]) -> Iterator[ev.Event]:
        yield from self.splitter.flush()
        output, failed = plain_text(message.get("content")), message.get("status") == "error"
        id, name = text_at(message, "tool_call_id"), text_at(message, "name")
        yield from self.calls.result(id, output, failed, name)

    def interrupt(
        self, id: str | None, value: Any, response_schema: Any = None
    ) -> Iterator[ev.ApprovalRequested]:
        requests = items(value, "action_requests")
        if dig(value, "type") == "tool_approval" and text_at(value, "name"):
            # With `interrupt_mode="per_call"`, only the schema says which decisions are allowed.
            kinds = dig(response_schema, "discriminator", "mapping")
            kinds = kinds or [dig(response_schema, "properties", "type", "const")]
            yield self._approval(value, kinds, {"interrupt": id, "alone": True})
        elif requests and all(text_at(request, "name") for request in requests):
            allowed_by_tool = {
                text_at(config, "action_name"): items(config, "allowed_decisions")
                for config in items(value, "review_configs")
            }
            for request in requests:
                wire = {"interrupt": id, "position": next(self._positions)}
                wire["call_id"] = text_at(request, "call_id")
                yield self._approval(request, allowed_by_tool.get(request["name"], ()), wire)
        else:
            wire = {"interrupt": id, "position": next(self._positions)}
            text = value if isinstance(value, str) else None
            shown = {} if text else value if isinstance(value, dict) else {"value": value}
            yield ev.ApprovalRequested(
                self.calls.new_id(), "question", shown, ("respond",), text, True, wire
            )

    def _approval(self, request: dict[str, Any], kinds: Any, wire: Any) -> ev.ApprovalRequested:
        name, arguments = request["name"], arguments_of(request.get("args"))
        allowed = tuple(kind for kind in DECISION_TYPES if kind in kinds) or ("approve", "reject")
        id = self.calls.gate(name, arguments, text_at(request, "tool_call_id"))
        return ev.ApprovalRequested(id, name, arguments, allowed, _description(request), wire=wire)


def _description(request: dict[str, Any]) -> str | None:
    """LangChain's stock description only repeats the name and the arguments."""
    text = (text_at(request, "description") or "").split(f"\n\nTool: {request['name']}\nArgs: ")[0]
    return None if text in ("", "Tool execution requires approval") else text


def answers_by_interrupt(calls: list[Call]) -> dict[Any, Any]:
    """What each `interrupt()` returns under the calls' decisions, by the interrupt's id."""
    answers: dict[Any, list[Any]] = {}
    decisions: dict[Any, list[Any]] = {}
    for call in sorted(calls, key=lambda call: wire_of(call, "position") or 0):
        # The OpenAI template, known by its call ids, takes one list and refuses keys.
        interrupt = None if wire_of(call, "call_id") else wire_of(call, "interrupt")
        given = answers.setdefault(interrupt, [])
        if call.is_question and isinstance(call.decision, Respond):
            given.append(call.decision.message)
        elif wire_of(call, "alone"):
            given.append(_decision(call))
        else:
            if interrupt not in decisions:
                given.append({"decisions": decisions.setdefault(interrupt, [])})
            decisions[interrupt].append(_decision(call))
    # Several questions under one interrupt id are answered with a list, in their order.
    return {id: given if len(given) > 1 else given[0] for id, given in answers.items()}


def wire_of(call: Call, key: str) -> Any:
    return dig(call.approval and call.approval.wire, key)


def _decision(call: Call) -> dict[str, Any]:
    sent: dict[str, Any] = {"type": call.decision and call.decision.type}
    match call.decision:
        case Edit():
            sent["edited_action"] = {"name": call.name, "args": call.arguments}
        case Reject(reason) if reason:
            sent["message"] = reason
        case Respond(message):
            sent["message"] = as_text(message)  # It stands in for a tool's result.
    if call_id := wire_of(call, "call_id"):
        sent["call_id"] = call_id
    return sent
