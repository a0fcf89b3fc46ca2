"""Converts between Pydantic AI's messages and ours."""

from __future__ import annotations

import dataclasses
from typing import Any

from ...conversation.file import File
from ..file_parts import LINKED_PICTURE, url_of
from ..formats.common_fields import arguments_of
from . import sdk_run


def call_in(part: Any) -> tuple[str, str, Any]:
    return part.tool_call_id, part.tool_name, arguments_of(sdk_run.jsonable(part.args))


def dumped(messages: list[Any]) -> list[Any]:
    from pydantic_ai.messages import ModelMessagesTypeAdapter

    kept = [
        dataclasses.replace(
            message,
            instructions=None,
            parts=[part for part in message.parts if not getattr(part, "dynamic_ref", None)],
        )
        if message.kind == "request"
        else message
        for message in messages
    ]
    return list(ModelMessagesTypeAdapter.dump_python(kept, mode="json", fallback=str))


def content_part(content: str | File) -> Any:
    from pydantic_ai import BinaryContent, ImageUrl

    if isinstance(content, str):
        return content
    if content.mime_type == LINKED_PICTURE:
        return ImageUrl(url_of(content))
    return BinaryContent(content.data, media_type=content.mime_type, identifier=content.name)


def model_message(chat: dict[str, Any]) -> Any:
    from pydantic_ai import messages as m

    if chat["role"] == "user":
        return m.ModelRequest([m.UserPromptPart(chat["content"])])
    if chat["role"] == "tool":
        return m.ModelRequest(
            [m.ToolReturnPart(chat["name"], chat["content"], chat["tool_call_id"])]
        )
    calls = [
        m.ToolCallPart(call["function"]["name"], call["function"]["arguments"], call["id"])
        for call in chat.get("tool_calls", ())
    ]
    return m.ModelResponse(calls or [m.TextPart(chat["content"])])
