"""Reads what an agent in the kernel returns or yields: texts, events, messages and answers."""

from __future__ import annotations

import json
import reprlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ...conversation import events as ev
from ...conversation.errors import RunFailed, UsageError
from ...conversation.file import File
from ...conversation.plain_json import plain_str
from ...files.attach import artifact
from ...files.frames import is_frame
from ...files.pictures import is_picture
from ...transport.json_access import dig, items
from ..file_parts import langchain_part
from ..formats.chat_reader import ChatReader
from ..formats.common_fields import has_metadata
from ..formats.responses_reader import ResponsesReader

_LANGCHAIN_ROLES = {"ai": "assistant", "AIMessageChunk": "assistant", "tool": "tool"}


class PieceReader:
    """One run's reader. It hands each piece to the reader of its format."""

    def __init__(self) -> None:
        self._responses, self._chat = ResponsesReader(), ChatReader()

    @property
    def failure(self) -> RunFailed | None:
        return self._responses.failure or self._chat.failure

    def read(self, piece: Any) -> Iterable[ev.Output]:
        if isinstance(piece, str):
            return self._responses.text(piece if type(piece) is str else plain_str(piece))
        if piece is None:
            return ()
        if not (type(piece) is dict or hasattr(piece, "model_dump")) and (file := file_of(piece)):
            return [*self._chat.flush(), *self._responses.file(file)]
        data = dump() if (dump := _dumper(piece)) else piece
        if not isinstance(data, dict):
            raise not_an_answer(piece)
        data = _as_json(data)
        if isinstance(data.get("type"), str) and data["type"] in _LANGCHAIN_ROLES:
            return self._chat.frame(_from_langchain(data))
        if "type" not in data and not data.keys().isdisjoint(("choices", "messages", "delta")):
            return self._chat.frame(data)
        if "role" in data:
            is_chat = data["role"] == "tool" or data.get("tool_calls")
            return self._chat.frame({"messages": [data]}) if is_chat else self._responses.item(data)
        if "type" not in data and self._responses.is_answer(data):
            return self._responses.answer(data)
        if "type" not in data and not has_metadata(data):
            raise not_an_answer(piece)
        return self._responses.frame(data)

    def flush(self) -> Iterator[ev.Output]:
        yield from self._responses.flush()
        yield from self._chat.flush()


def is_whole(result: Any) -> bool:
    """Whether an iterable result is one piece. Iterating a mapping would give only its keys."""
    is_one = isinstance(result, str | bytes) or is_frame(result) or is_picture(result)
    return is_one or hasattr(result, "keys") or bool(_dumper(result))


def file_of(piece: Any) -> File | None:
    """A table, a figure or an image that the agent gave."""
    try:
        return artifact(piece)
    except UsageError as error:  # The agent has run, so it is not the caller's fault.
        raise RunFailed(str(error)) from error


def not_an_answer(piece: Any) -> RunFailed:
    return RunFailed(
        f"The agent gave {reprlib.repr(piece)}, which is not an answer. Return a string, such as "
        "the field that holds the answer, a table or a figure; or yield those or Responses events."
    )


def _plain(value: Any) -> Any:
    return langchain_part(file) if (file := file_of(value)) else str(value)


_encode, _decode = json.JSONEncoder(default=_plain).encode, json.JSONDecoder().raw_decode


def _as_json(data: dict[Any, Any]) -> Any:
    """A copy as a server would have sent it. Values that JSON lacks, such as dates, become text."""
    try:
        return _decode(_encode(data))[0]
    except (TypeError, ValueError, RecursionError) as error:
        raise RunFailed(
            f"The agent gave data that cannot be written as JSON: {error}. Return plain dicts and "
            "lists, with texts as keys."
        ) from None


def _dumper(piece: Any) -> Callable[[], Any] | None:
    if hasattr(piece, "model_dump"):
        return lambda: piece.model_dump(mode="json", exclude_none=True)
    return getattr(piece, "to_dict", None)


def _from_langchain(dump: dict[str, Any]) -> dict[str, Any]:
    """A LangChain message, or a chunk of one, in the chat format."""
    is_chunk = dump["type"] == "AIMessageChunk"
    calls = items(dump, "tool_call_chunks" if is_chunk else "tool_calls")
    calls += [] if is_chunk else items(dump, "invalid_tool_calls")
    message = {name: dump.get(name) for name in ("id", "name", "content", "tool_call_id")}
    message["role"] = _LANGCHAIN_ROLES[dump["type"]]
    message["reasoning_content"] = dig(dump, "additional_kwargs", "reasoning_content")
    message["tool_calls"] = [
        {
            "id": dig(call, "id"),
            "index": dig(call, "index"),
            "function": {"name": dig(call, "name"), "arguments": dig(call, "args")},
        }
        for call in calls
    ]
    said = {"choices": [{"delta": message}]} if is_chunk else {"messages": [message]}
    return said | {"usage": dump.get("usage_metadata")}
