"""Reads chat completions, and ChatAgent's messages and chunks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..conversation import events as ev
from ..transport.shapes import dig, items, number_at, text_at
from .fields import arguments_of, error_in, has_riders, riders, tokens_used, tool_result
from .prose import Prose, citation, plain_text

_CUT_OFF = {
    "length": "the answer was cut off at the model's token limit",
    "content_filter": "the answer was cut off by a content filter",
}


@dataclass
class _CallSoFar:
    id: str
    index: int | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class ChatReader:
    def __init__(self) -> None:
        self.error: Any = None
        self._prose = Prose()
        self._calls: list[_CallSoFar] = []
        self._usage: Any = None
        self._speaker: str | None = None
        self._messages = 0

    def frame(self, frame: Any) -> Iterator[ev.Event]:
        if not isinstance(frame, dict):
            yield ev.Unknown(frame)
            return
        error = error_in(frame)
        self.error = self.error or error
        self._usage = frame.get("usage") or self._usage  # Cumulative, where every chunk has one.
        if "choices" in frame:
            for choice in items(frame, "choices")[:1]:
                yield from self._message(dig(choice, "delta") or dig(choice, "message"))
                if reason := text_at(choice, "finish_reason"):
                    self.error = self.error or _CUT_OFF.get(reason)
                    yield from self._finish_calls()
        elif isinstance(frame.get("delta"), dict) or "messages" in frame:
            for message in items(frame, "messages"):
                self._messages += 1
                yield from self._message(message, whole=True)
            yield from self._message(frame.get("delta"), whole=True)
        elif not (error or has_riders(frame) or "usage" in frame):
            yield ev.Unknown(frame)
        yield from riders(frame)

    def answer(self, body: Any) -> Iterator[ev.Event]:
        return self.frame(body)

    def is_answer(self, body: Any) -> bool:
        if not isinstance(body, dict):
            return False
        return bool({"choices", "messages"} & body.keys() or error_in(body))

    def flush(self) -> Iterator[ev.Event]:
        yield from self._prose.flush()
        yield from self._finish_calls()
        yield from tokens_used(self._usage)
        self._usage = None

    def _message(self, message: Any, *, whole: bool = False) -> Iterator[ev.Event]:
        """`whole` means that its calls are complete, as a ChatAgent's are."""
        if not isinstance(message, dict):
            return
        name = text_at(message, "name")
        if message.get("role") == "tool":
            yield from self._prose.flush()
            yield from self._finish_calls()
            id = text_at(message, "tool_call_id") or ""
            yield tool_result(id, plain_text(message.get("content")), name=name)
            return
        if message.get("role") in ("user", "system"):  # The agent echoes what it was sent.
            yield ev.Unknown(message)
            return
        if name and name != self._speaker:
            self._speaker = name
            yield ev.HandedOver(name)
        id = text_at(message, "id") or f"message-{self._messages}"
        if thought := text_at(message, "reasoning_content") or text_at(message, "reasoning"):
            yield ev.ReasoningDelta(thought, id)
        yield from self._prose.delta(message.get("content") or message.get("refusal"), id)
        for annotation in items(message, "annotations"):
            yield citation(dig(annotation, "url_citation")) or ev.Unknown(annotation)
        for piece in items(message, "tool_calls"):
            self._extend_call(piece)
        if whole:
            yield from self._finish_calls()

    def _extend_call(self, piece: Any) -> None:
        id, index = text_at(piece, "id"), number_at(piece, "index")
        known = (c for c in reversed(self._calls) if c.index == index and (not id or id == c.id))
        call = next(known, None)
        if call is None:
            call = _CallSoFar(id or "", index)
            self._calls.append(call)
        call.name = text_at(piece, "function", "name") or call.name
        call.arguments.append(text_at(piece, "function", "arguments") or "")

    def _finish_calls(self) -> Iterator[ev.Event]:
        for call in self._calls:
            yield ev.ToolCalled(call.id, call.name or "tool", arguments_of("".join(call.arguments)))
        self._calls.clear()
