"""Reads chat completions, and ChatAgent's messages and chunks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ...conversation import events as ev
from ...transport.json_access import dig, has_content, items, number_at, text_at
from .chat_calls import CallAssembler, PartialCall
from .common_fields import METADATA_FIELDS, error_in, has_metadata, tokens_used
from .content import citation, plain_text
from .echo import Echo, chat_echo
from .frame_reader import Path, Pattern
from .reader import Reader

# Each set has the fields that are read, then those that only describe the request or the server.
_FRAME_FIELDS = METADATA_FIELDS | {
    *("choices", "delta", "messages", "finish_reason", "usage", "error"),
    *("id", "object", "created", "model", "system_fingerprint", "service_tier", "provider"),
    *("obfuscation", "p"),  # Random padding, OpenAI's and Mistral's.
}
_CHOICE_FIELDS = frozenset(
    {"index", "delta", "message", "text", "finish_reason", "error", "usage"}
    | {"native_finish_reason", "stop_reason", "matched_stop", "seed"}
)
_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text")
_REASONING_LISTS = ("reasoning_details", "thinking_blocks")
_LABELS = frozenset({"role", "id", "name", "index", "token_id", "channel"})
_MESSAGE_FIELDS = _LABELS | {
    *("content", "refusal", "annotations", "tool_calls", "function_call", "images"),
    *_REASONING_FIELDS,
    *_REASONING_LISTS,
}
_CALL_FIELDS = frozenset({"index", "id", "type", "function", "custom"})


class ChatReader(Reader):
    """The reader of the `chat` protocol."""

    varying = ("id", "created", "usage", "obfuscation", "p")

    def __init__(self) -> None:
        super().__init__()
        self._pieces = CallAssembler()
        self._usage: ev.TokensUsed | None = None
        self._speaker: str | None = None
        self._messages = 0
        self._message_id = "message-0"
        self._has_streamed = self._has_called = False
        self._reasoning_fields: tuple[str, ...] = _REASONING_FIELDS + _REASONING_LISTS
        self._first_choice: int | None = None
        self._alternatives: set[int | None] = set()
        self._deltas: list[dict[str, Any]] = []
        """What `echo` is made of, which needs none of those with only text."""
        self._signatures: dict[str, dict[str, Any]] = {}

    def answer(self, body: Any) -> Iterator[ev.Output]:
        if not isinstance(body, dict):
            yield from self._odd_frame(body)
            return
        has_failed = self._note_error(body)
        # Groq reports usage under a key of its own.
        for holder in (body, *body.values(), *items(body, "choices")):
            if isinstance(holder, dict):
                self._note_usage(holder)
        if "choices" in body:
            for choice in items(body, "choices"):
                yield from self._choice(choice)
        elif isinstance(body.get("delta"), dict) or "messages" in body:
            for message in items(body, "messages"):
                yield from self._whole_message(message)
            yield from self._message(body.get("delta"), has_whole_calls=True)
            yield from self._finish(text_at(body, "finish_reason"))
        elif not (has_failed or has_metadata(body) or "usage" in body):
            yield ev.Unknown(body)
            return
        yield from self._envelope(body, body.keys() if error_in(body) is body else _FRAME_FIELDS)

    def is_answer(self, body: Any) -> bool:
        return isinstance(body, dict) and bool(
            {"choices", "messages"} & body.keys() or error_in(body)
        )

    def flush(self) -> Iterator[ev.Output]:
        yield from self._end_model_call()
        yield from self._calls.settle()

    def echo(self) -> Echo:
        return chat_echo(self._deltas, self._signatures)

    def _read(self, frame: Any) -> Iterable[ev.Output]:
        return self.answer(frame)

    def _text_path(self, frame: Any) -> Path | None:
        match frame:
            case {"choices": [{"delta": dict()} as holder]}:
                path: Path = ("choices", 0, "delta")
            case {"delta": dict()} as holder if frame.keys().isdisjoint(("choices", "messages")):
                path = ("delta",)
            case _:
                return None
        said = [n for n, value in holder["delta"].items() if n not in _LABELS and value]
        is_text = len(said) == 1 and said[0] in ("content", *_REASONING_FIELDS)
        return (*path, *said) if is_text and not holder.get("finish_reason") else None

    def _continue(self, pattern: Pattern, text: str, frame: Any) -> Iterable[ev.Output]:
        self._note_usage(frame)
        if pattern.field == "content":
            return self._splitter.delta(text, pattern.id)
        self._deltas.append({pattern.field: text})
        return (ev.ReasoningDelta(text, pattern.id),)

    def _note_usage(self, holder: dict[str, Any]) -> None:
        """Where every chunk has one, it is cumulative."""
        if (usage := tokens_used(holder.get("usage"))) and (
            usage.input or usage.output or not self._usage
        ):
            self._usage = usage

    def _end_model_call(self) -> Iterator[ev.Output]:
        yield from self._splitter.flush()
        yield from self._finish_calls()
        if self._usage:
            yield self._usage
        self._usage = None

    def _choice(self, choice: Any) -> Iterator[ev.Output]:
        if not isinstance(choice, dict) or self._is_alternative(choice):
            yield ev.Unknown(choice)
            return
        self._note_error(choice)
        delta, message = choice.get("delta"), choice.get("message")
        is_last = "delta" not in choice or choice.get("finish_reason")
        if isinstance(delta, dict) and has_content({**delta, "role": None}):
            self._has_streamed = True
            yield from self._message(delta, has_whole_calls=False)
        elif not (isinstance(message, dict) and has_content(message)):
            yield from self._splitter.delta(choice.get("text"), self._message_id)
        elif not self._has_streamed:
            yield from self._message(message, has_whole_calls=True)
        elif is_last:
            yield from self._restated(message)
        yield from self._finish(text_at(choice, "finish_reason"))
        yield from self._leftovers(choice, _CHOICE_FIELDS)

    def _is_alternative(self, choice: dict[str, Any]) -> bool:
        """A second answer opens with a role. Some proxies number the parts of one answer."""
        index = number_at(choice, "index") or 0
        if self._first_choice is None:
            self._first_choice = index
        opens = dig(choice, "message") or (
            dig(choice, "delta", "role") and not dig(choice, "delta", "tool_calls")
        )
        if index != self._first_choice and opens:
            self._alternatives.add(index)
        return index in self._alternatives

    def _message(self, message: Any, *, has_whole_calls: bool) -> Iterator[ev.Output]:
        role, name = dig(message, "role"), text_at(message, "name")
        if not isinstance(message, dict) or role in ("user", "system"):  # An echo of the request.
            yield from [ev.Unknown(message)] if has_content(message) else ()
            return
        if role == "tool":
            self.is_closed = False
            yield from self._end_model_call()
            id, output = text_at(message, "tool_call_id"), plain_text(message.get("content"))
            yield from self._calls.result(id, output, False, name)
            yield from self._leftovers(message, _MESSAGE_FIELDS | {"tool_call_id"})
            return
        self._deltas.append(message)
        if name and name not in (self._speaker, role):
            self._speaker = name
            yield ev.HandedOver(name)
        id = text_at(message, "id") or self._message_id
        if thought := self._reasoning(message):
            self.is_closed, self._splitter.has_reasoned = False, True
            yield ev.ReasoningDelta(thought, id)
        spoken = text_at(message, "audio", "transcript")
        said = message.get("content"), message.get("refusal"), spoken, message.get("images")
        for content in filter(has_content, said):
            if self.is_closed:
                yield from self._finish_calls()
            self.is_closed = False
            yield from self._calls.settle()
            yield from self._splitter.delta(content, id)
        yield from map(citation, items(message, "annotations"))
        yield from self._take_calls(message, has_whole_calls=has_whole_calls)
        yield from self._leftovers(message, _MESSAGE_FIELDS)

    def _take_calls(self, message: dict[str, Any], *, has_whole_calls: bool) -> Iterator[ev.Output]:
        legacy = message.get("function_call")
        for piece in items(message, "tool_calls") + ([{"function": legacy}] if legacy else []):
            call = PartialCall.of(piece)
            if call.id or call.name or call.arguments:
                self.is_closed, self._has_called = False, True
                self._pieces.add(call, is_whole=has_whole_calls)
            else:
                self._pieces.sign(call)
            if isinstance(piece, dict):
                yield from self._leftovers(piece, _CALL_FIELDS)
            if isinstance(function := dig(piece, "function"), dict):
                yield from self._leftovers(function, {"name", "arguments"})
        if has_whole_calls:
            yield from self._finish_calls()

    def _finish(self, reason: str | None) -> Iterator[ev.Output]:
        if reason:
            if not self._note_stop_reason(reason):
                yield ev.Unknown({"finish_reason": reason})
            if self._pieces.is_whole:  # Some servers give a reason with every piece.
                yield from self._finish_calls()
            self.is_closed = True

    def _finish_calls(self) -> Iterator[ev.Output]:
        if calls := self._pieces.take():
            yield from self._splitter.flush()  # What follows is another message.
        for call in calls:
            for event in self._calls.call(call.id, call.name or "tool", call.parsed_arguments()):
                if call.signatures and isinstance(event, ev.ToolCalled):
                    self._signatures.setdefault(event.id, call.signatures)
                yield event

    def _whole_message(self, message: Any) -> Iterator[ev.Output]:
        """One of a ChatAgent's messages. Its end is certain, so it is finished after its delta."""
        self._messages += 1
        self._message_id = f"message-{self._messages}"
        events = [*self._message(message, has_whole_calls=True), *self._splitter.flush()]
        yield from events
        if said := [event for event in events if isinstance(event, ev.TextDelta)]:
            yield ev.TextDone("".join(delta.text for delta in said), said[0].id)

    def _restated(self, message: dict[str, Any]) -> Iterator[ev.Output]:
        """The whole message, in a last chunk, after its deltas."""
        if thought := self._reasoning(message):
            self._deltas = [message]
            yield ev.ReasoningDone(thought, self._message_id)
        yield from self._splitter.message(
            message.get("content") or message.get("refusal"), self._message_id
        )
        yield from self._splitter.delta(message.get("images"), self._message_id)
        yield from map(citation, items(message, "annotations"))
        if not self._has_called:
            yield from self._take_calls(message, has_whole_calls=True)
        yield from self._leftovers(message, _MESSAGE_FIELDS)

    def _reasoning(self, message: dict[str, Any]) -> str:
        """Gateways give the same reasoning in a text and in a list, so a text outranks lists."""
        for name in self._reasoning_fields:
            if value := message.get(name):
                pieces = value if isinstance(value, list) else [value]
                if thought := "".join(map(_thought_in, pieces)):
                    if name in _REASONING_FIELDS:
                        self._reasoning_fields = _REASONING_FIELDS
                    return thought
        return ""


def _thought_in(piece: Any) -> str:
    if isinstance(piece, str):
        return piece
    texts = (text_at(piece, name) for name in ("text", "summary", "thinking", "content"))
    return next(filter(None, texts), "")
