"""Reads the events and results of a DurableAgentServer, in both template dialects."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from ...conversation import events as ev
from ...conversation.parts import Call, as_text, fenced
from ...transport.json_access import dig, items, text_at
from ..formats.frame_reader import FrameReader, Path, Pattern
from ..formats.langchain import LangChainReader

_UNNAMED = "delta"


class InvocationsReader(FrameReader):
    """The reader of one run's frames, and then of its result."""

    def __init__(self, carried: Iterable[Call], run_id: str) -> None:
        self.ended = self.completed = False
        self.silent = True
        self._started = False
        self._messages = LangChainReader(run_id, carried)
        self._splitter = self._messages.splitter
        self._streamed: Counter[int] = Counter()
        self._interrupts: list[int] = []

    def _text_path(self, frame: Any) -> Path | None:
        return ("content",) if dig(frame, "type") == "delta" else None

    def _continue(self, pattern: Pattern, text: str, frame: Any) -> Iterable[ev.Event]:
        return self._splitter.delta(text, pattern.id)

    def _read(self, frame: Any) -> Iterator[ev.Event]:
        if self.ended:
            return
        if (kind := dig(frame, "type")) == "delta":
            self.silent, id = False, text_at(frame, "id")
            yield from self._splitter.delta(frame.get("content"), _UNNAMED if id is None else id)
        elif kind in ("message", "interrupt"):
            item = frame.get("message") if kind == "message" else frame
            self._streamed[key := _fingerprint(item)] += 1
            if kind == "interrupt":
                self._interrupts.append(key)
            yield from self.item(item)
        elif kind == "run.started":
            if self._started:
                yield from self.flush()
                self._messages.calls.restart()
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
        return self._messages.flush()

    def item(self, item: Any) -> Iterator[ev.Event]:
        self.silent = False
        role = _role(item)
        if role == "assistant":
            yield from self._messages.answer(item)
        elif role == "tool":
            yield from self._messages.result(item)
        elif role == "interrupt":
            id, schema = text_at(item, "id"), item.get("response_schema")
            yield from self._messages.interrupt(id, item.get("value"), schema)
        else:
            yield ev.Unknown(item)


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
