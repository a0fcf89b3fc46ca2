"""The wire formats of agents that are sent the whole history: a request body, and a reader."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from ..conversation.events import Event
from .base import Request
from .chat_reader import ChatReader
from .history import chat_messages, responses_items
from .responses_reader import ResponsesReader


class Reader(Protocol):
    """Turns one run's frames, or its whole answer, into events."""

    error: Any
    """The first error that the agent reported. Reading goes on, as a trace id may follow."""

    def frame(self, frame: Any) -> Iterator[Event]: ...
    def answer(self, body: Any) -> Iterator[Event]: ...
    def is_answer(self, body: Any) -> bool: ...
    def flush(self) -> Iterator[Event]: ...


@dataclass(frozen=True)
class Format:
    title: str
    route: str
    history_key: str
    history: Callable[[Request], list[dict[str, Any]]]
    reader: Callable[[], Reader]

    def body(self, request: Request, *, with_context: bool) -> dict[str, Any]:
        body: dict[str, Any] = {self.history_key: self.history(request)}
        custom_inputs = dict(request.options.custom_inputs or {})
        if request.moved_to:  # These outrank the conversation id that the server moved to.
            custom_inputs.pop("thread_id", None)
            custom_inputs.pop("session_id", None)
        if custom_inputs:
            body["custom_inputs"] = custom_inputs
        if with_context:
            body["context"] = {"conversation_id": request.moved_to or request.session_id}
            if request.actor:
                body["context"]["user_id"] = request.actor
        return body


FORMATS = {
    "responses": Format("Responses", "/responses", "input", responses_items, ResponsesReader),
    "chat": Format("Chat completions", "/chat/completions", "messages", chat_messages, ChatReader),
}
