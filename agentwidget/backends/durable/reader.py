"""Reads the events and results of a DurableAgentServer, in both template dialects."""

from __future__ import annotations

import itertools
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from ...conversation import events as ev
from ...conversation.parts import Call, as_text, fenced
from ...transport.json_access import dig, items, text_at
from ..formats.call_matcher import CallMatcher
from ..formats.common_fields import arguments_of, tokens_used
from ..formats.content import plain_text
from ..formats.reasoning_splitter import ReasoningSplitter

_DECISIONS = ("approve", "edit", "reject", "respond")
_UNNAMED = "delta"


class InvocationsReader:
    """The reader of one run's frames, and then of its result."""

    def __init__(self, carried: Iterable[Call], run_id: str) -> None:
        self.ended = self.completed = False
        self.silent = True
        self._started = False
        self._splitter = ReasoningSplitter()
        self._calls = CallMatcher(run_id, carried)
        self._streamed: Counter[int] = Counter()
        self._interrupts: list[int] = []
        self._positions = itertools.count()

    def frame(self, frame: Any) -> Iterable[ev.Event]:
        kind = frame.get("type") if isinstance(frame, dict) else None
        if kind == "delta":
            self.silent = False
            id = frame.get("id")
            return self._splitter.delta(frame.get("content"), id if type(id) is str else _UNNAMED)
        return self._other(kind, frame)

    def _other(self, kind: Any, frame: Any) -> Iterator[ev.Event]:
        if kind in ("message", "interrupt"):
            item = frame.get("message") if kind == "message" else frame
            self._streamed[key := _fingerprint(item)] += 1
            if kind == "interrupt":
                self._interrupts.append(key)
            yield from self.item(item)
        elif kind == "run.started":
            if self._started:
                yield from self.flush()
                self._calls.restart()
                while self._interrupts:  # They lapse with their attempt.
                    self._streamed[self._interrupts.pop()] -= 1
                yield ev.Restarted()
            self._started = True
        elif kind in ("run.completed", "run.failed"):
            self.ended, self.completed = True, kind == "run.completed"
        elif kind != "checkpoint":
            yield ev.Unknown(frame)

    def result(self, output: Any) -> Iterator[ev.Event]:
        """Whatever the stream did not already say: all of it, for a quiet handler."""
        if _is_template_result(output):
            for item in output["output"]:
                key = _fingerprint(item)
                self._streamed[key] -= 1
                if self._streamed[key] < 0:
                    yield from self.item(item)
            if extras := {k: v for k, v in output.items() if k not in ("output", "status")}:
                yield ev.CustomOutputs(extras.get("custom_outputs", extras))
        elif isinstance(output, str):
            if not self._streamed[_fingerprint({"role": "assistant", "content": output})]:
                yield from self._splitter.message(output, "result")
        elif output is not None:
            yield from self.flush()
            yield ev.CustomOutputs(output)
            yield ev.TextDone(fenced(as_text(output, indent=2), "json"), "result")
        yield from self.flush()

    def flush(self) -> Iterator[ev.Event]:
        yield from self._splitter.flush()
        yield from self._calls.settle()

    def item(self, item: Any) -> Iterator[ev.Event]:
        self.silent = False
        role = _role(item)
        if role == "assistant":
            yield from self._answer(item)
        elif role == "tool":
            yield from self._splitter.flush()
            output, failed = plain_text(item.get("content")), item.get("status") == "error"
            id, name = text_at(item, "tool_call_id"), text_at(item, "name")
            yield from self._calls.result(id, output, failed, name)
        elif role == "interrupt":
            yield from self._interrupt(text_at(item, "id"), item.get("value"))
        else:
            yield ev.Unknown(item)

    def _answer(self, message: dict[str, Any]) -> Iterator[ev.Event]:
        id = text_at(message, "id")
        if thought := text_at(message, "additional_kwargs", "reasoning_content"):
            yield ev.ReasoningDone(thought, id)
        if content := message.get("content"):
            yield from self._calls.settle()
            yield from self._splitter.message(content, id, text_at(message, "name"))
        for call in items(message, "tool_calls"):
            name = text_at(call, "name") or "tool"
            yield from self._calls.call(text_at(call, "id"), name, arguments_of(dig(call, "args")))
        if usage := tokens_used(message.get("usage_metadata")):
            yield usage

    def _interrupt(self, id: str | None, value: Any) -> Iterator[ev.Event]:
        requests = items(value, "action_requests")
        if not requests or not all(text_at(request, "name") for request in requests):
            wire = {"interrupt": id, "position": next(self._positions)}
            text = value if isinstance(value, str) else None
            shown = {} if text else value if isinstance(value, dict) else {"value": value}
            yield ev.ApprovalRequested(
                self._calls.new_id(), "question", shown, ("respond",), text, True, wire
            )
            return
        allowed_by_tool = {
            text_at(config, "action_name"): items(config, "allowed_decisions")
            for config in items(value, "review_configs")
        }
        for request in requests:
            name, arguments = request["name"], arguments_of(request.get("args"))
            allowed = tuple(kind for kind in _DECISIONS if kind in allowed_by_tool.get(name, ()))
            yield ev.ApprovalRequested(
                self._calls.gate(name, arguments),
                name,
                arguments,
                allowed or ("approve", "reject"),
                _description(request),
                wire={
                    "interrupt": id,
                    "position": next(self._positions),
                    "call_id": text_at(request, "call_id"),
                },
            )


def restates_stream(output: Any) -> bool:
    """Whether a run's result says all that its stream did."""
    return isinstance(output, str) or _is_template_result(output)


def _is_template_result(output: Any) -> bool:
    return dig(output, "output") == [] or any(map(_role, items(output, "output")))


def _role(item: Any) -> str | None:
    role = text_at(item, "role") or text_at(item, "type")
    role = {"ai": "assistant", "AIMessageChunk": "assistant", "human": "user"}.get(role or "", role)
    return role if role in ("assistant", "tool", "interrupt", "user", "system") else None


def _fingerprint(item: Any) -> int:
    """Equal for an item in the stream and the same item in the result."""
    calls = [dig(call, "name") for call in items(item, "tool_calls")]
    said = [_role(item), dig(item, "content"), dig(item, "value"), calls]
    return hash(json.dumps(said, sort_keys=True))


def _description(request: dict[str, Any]) -> str | None:
    """LangChain's stock description only repeats the name and the arguments."""
    text = (text_at(request, "description") or "").split(f"\n\nTool: {request['name']}\nArgs: ")[0]
    return None if text in ("", "Tool execution requires approval") else text
