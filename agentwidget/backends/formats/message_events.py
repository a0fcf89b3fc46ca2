"""Reads messages as a conversation's turns, and writes turns as messages again.

They may be chat messages, Responses items, or LangChain's or Anthropic's messages.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ...conversation import events as ev
from ...conversation import file_events
from ...conversation.embedded_files import file_in, files_in
from ...conversation.errors import UsageError
from ...conversation.file import File
from ...conversation.parts import Artifact, Call, as_text
from ...conversation.plain_json import plain_json
from ...conversation.state import ConversationState, TurnState
from ...transport.json_access import dig, items, text_at
from ..file_parts import LINKED_PICTURE, chat_part, langchain_part, split_text
from .common_fields import arguments_of, tool_result
from .content import CALL_PARTS, parts_of, plain_text, reasoning_of, text_of
from .responses_items import is_call, is_result
from .responses_reader import ResponsesReader

Message = dict[str, Any]

_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant", "function": "tool"}
_NOT_SAID = ("mcp_approval_response", "mcp_list_tools")


class _Unreadable(ValueError):
    """A message that cannot be part of a conversation. It says what the message must be."""


def events_of(messages: Iterable[Any], source: ev.Source) -> list[ev.Event]:
    """Completed turns, each beginning with its `FileStored` events and its `Asked`.

    A user's own `history` raises a `UsageError` for what cannot be read. From any other source,
    that is skipped.
    """
    reader = _MessageReader(source)
    for position, message in enumerate(messages):
        try:
            reader.read(_as_dict(message, f"{source}[{position}]"))
        except (_Unreadable, UsageError) as error:
            if source == "history":
                where = f"history[{position}] " * isinstance(error, _Unreadable)
                raise UsageError(f"{where}{error}") from None
    reader.end_turn()
    return reader.events


def prompt_in(content: Any, *, is_strict: bool = False) -> tuple[str, list[File]]:
    """The text and the files of a user's message."""
    texts, files = [], []
    for part in parts_of(content):
        if (text := text_of(part)) is not None:
            text, within = split_text(text)
            texts += [text] if text else []
            files += within
        elif file := _file_of(part, is_strict):
            files.append(file)
    return "\n".join(texts), files


def history_of(conversation: ConversationState) -> list[Message]:
    """The `history=` that a conversation began with."""
    messages = [{"role": e.role, "content": e.content} for e in conversation.instructions]
    turns = (turn for turn in conversation.turns if turn.source == "history")
    return [*messages, *(message for turn in turns for message in messages_of(turn))]


def messages_of(turn: TurnState) -> Iterator[Message]:
    """A turn as messages from which `events_of` makes the same prompt, texts, calls and files."""
    if turn.prompt or turn.attachments:
        yield {"role": "user", "content": _content(turn.prompt, turn.attachments)}
    for part in turn.parts:
        if isinstance(part, Artifact):
            yield {"role": "assistant", "content": _content("", [part.file])}
        elif isinstance(part, Call):
            yield from () if part.hosted else _call_messages(part)
        elif part.kind == "text" and part.text:
            yield {"role": "assistant", "content": part.text}


def _call_messages(call: Call) -> Iterator[Message]:
    function = {"name": call.name, "arguments": as_text(call.arguments)}
    made = {"id": call.id, "type": "function", "function": function}
    yield {"role": "assistant", "content": None, "tool_calls": [made]}
    if call.returned:
        within = {file.digest for file in files_in(call.output)}
        beside = [file for file in call.files if file.digest not in within]
        content = _content(as_text(call.output), beside) if beside else call.output
        result = {"role": "tool", "tool_call_id": call.id, "content": content}
        yield result | ({"status": "error"} if call.failed else {})


def _content(text: str, files: Iterable[File]) -> Any:
    parts = [langchain_part(file) | ({"note": file.note} if file.note else {}) for file in files]
    return [*([chat_part(text)] if text else ()), *parts] if parts else text


class _MessageReader:
    """The reader of one list of messages."""

    def __init__(self, source: ev.Source) -> None:
        self.events: list[ev.Event] = []
        self._source, self._is_strict = source, source == "history"
        self._items = ResponsesReader()
        self._in_turn = False
        self._last_call = ""

    def read(self, message: Message) -> None:
        kind, content = text_at(message, "type") or "", message.get("content")
        role = text_at(message, "role") or kind
        role = _ROLES.get(role, role)
        if role in ("system", "developer") and isinstance(text := plain_text(content), str):
            self.events.append(ev.Instructed(role, text))
        elif role == "user" and isinstance(content, str | list):
            self._user(content)
        elif role == "assistant" and isinstance(content, str | list | None):
            self._add(list(self._answer(message)))
        elif role == "tool":
            id, has_failed = text_at(message, "tool_call_id"), message.get("status") == "error"
            self._result(id, content, has_failed, text_at(message, "name"))
        elif is_call(kind) or is_result(kind) or kind == "reasoning":
            self._add(self._items.item(message))
        elif kind not in _NOT_SAID:
            raise _Unreadable(
                'must be a dict with a "role" (user, assistant, tool or system) and a "content" '
                "that is text or a list of parts, or else a Responses item."
            )

    def end_turn(self) -> None:
        if self._in_turn:
            self._add(self._items.flush())
            self.events.append(ev.Ended("completed"))
            self._items, self._in_turn = ResponsesReader(), False

    def _user(self, content: str | list[Any]) -> None:
        """Anthropic's format has tools' results in the user's message."""
        parts = parts_of(content)
        results = [part for part in parts if dig(part, "type") == "tool_result"]
        rest = [part for part in parts if dig(part, "type") != "tool_result"]
        prompt, files = prompt_in(rest, is_strict=self._is_strict)
        for part in results:
            has_failed = part.get("is_error") is True
            self._result(text_at(part, "tool_use_id"), part.get("content"), has_failed, None)
        if rest or not results:
            self.end_turn()
            self.events += file_events.asked(prompt, files, source=self._source)
            self._in_turn = True

    def _answer(self, message: Message) -> Iterator[ev.Event]:
        parts = [*parts_of(message.get("content")), *items(message, "images")]
        calls = items(message, "tool_calls") or [p for p in parts if dig(p, "type") in CALL_PARTS]
        if legacy := message.get("function_call"):
            calls = [*calls, legacy]
        if not (parts or calls or message.get("refusal")) and message.get("content") is None:
            raise _Unreadable('needs a "content" or "tool_calls".')
        texts = [text for part in parts if (text := text_of(part)) is not None]
        yield ev.TextDone("\n".join(texts) or text_at(message, "refusal") or "")
        for part in parts:
            is_other = text_of(part) is None and reasoning_of(part) is None
            if is_other and dig(part, "type") not in CALL_PARTS:
                file = _file_of(part, self._is_strict)
                yield from file_events.produced(file) if file else ()
        yield from map(self._call, calls)

    def _call(self, call: Any) -> ev.ToolCalled:
        function = dig(call, "function") or dig(call, "custom") or call
        if not (name := text_at(function, "name")):
            raise _Unreadable('has a tool call with no name. Give each a "function" with a "name".')
        given = next((function[k] for k in ("arguments", "args", "input") if k in function), None)
        self._last_call = text_at(call, "call_id") or text_at(call, "id") or f"call_{name}"
        return ev.ToolCalled(self._last_call, name, arguments_of(given))

    def _result(self, id: str | None, content: Any, has_failed: bool, name: str | None) -> None:
        if not (id := id or self._last_call):
            raise _Unreadable('is a tool\'s result, so it needs the "tool_call_id" of its call.')
        self._add([tool_result(id, plain_text(content), has_failed, name)])

    def _add(self, events: Iterable[ev.Output]) -> None:
        if not self._in_turn:
            self.events.append(ev.Asked((), source=self._source))
            self._in_turn = True
        for event in events:
            if isinstance(event, ev.ApprovalRequested):  # It is in the past, and waits no more.
                event = ev.ToolCalled(event.id, event.name, event.arguments)
            if not isinstance(event, ev.Signal | ev.Unknown | ev.Traced):
                self.events.append(event)


def _as_dict(message: Any, what: str) -> Message:
    """A copy as JSON, also of the openai package's objects and LangChain's."""
    if hasattr(message, "model_dump"):
        message = message.model_dump(exclude_none=True, exclude={"artifact"})
    return dict(plain_json(dict(message), what)) if isinstance(message, Mapping) else {}


def _file_of(part: Any, is_strict: bool) -> File | None:
    if file := file_in(part):
        return file
    holders = (dig(part, "image_url"), dig(part, "source"), part)
    url = text_at(part, "image_url") or next(filter(None, (text_at(h, "url") for h in holders)), "")
    kind = text_at(part, "type") or ""
    if "image" in kind and url.startswith(("https://", "http://")):
        return File.of("linked image", LINKED_PICTURE, url.encode(errors="replace"))
    if is_strict:
        raise _Unreadable(
            f"has a part of the type {kind[:50]!r} that is neither text nor a file's own bytes. "
            "Give a file as base64 in a data URL."
        )
    return None
