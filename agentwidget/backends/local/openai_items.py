"""Converts between the items of the OpenAI Agents SDK and our calls, messages and files."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from ...conversation import events as ev
from ...conversation.file import File
from ..file_parts import responses_part
from ..formats.common_fields import arguments_of
from ..formats.responses_reader import ResponsesReader
from ..formats.returned_files import Returned
from ..formats.tool_results import pictures_message
from . import sdk_run


def last_prompt(items: list[Any]) -> int:
    """Where the latest turn begins."""
    return max((at for at, item in enumerate(items) if item.get("role") == "user"), default=0)


def with_files(
    items: list[Any], results: Mapping[str, Returned], *, is_chat: bool = False
) -> list[Any]:
    """With this turn's tables and pictures in the place of the SDK's `str` of them.

    For chat completions the SDK drops a result's pictures, so they follow in a message.
    """
    start = last_prompt(items)
    readable = items[:start]
    for are_results, group in itertools.groupby(items[start:], _is_result):
        files: list[File] = []
        for item in group:
            if are_results and (found := results.get(item["call_id"])):
                item = item | {"output": found.content(responses_part)}
                files += found.files
            readable.append(item)
        readable += pictures_message(files, responses_part) if is_chat else ()
    return readable


def _is_result(item: dict[str, Any]) -> bool:
    return item.get("type") == "function_call_output"


def approval_for(item: Any) -> ev.ApprovalRequested:
    """The request to show, read as the call itself is, so that the two are taken for one."""
    raw = sdk_run.jsonable(item.raw_item)
    call: Any = next(iter(ResponsesReader().item(raw)))
    if not isinstance(call, ev.ToolCalled | ev.ApprovalRequested):
        call = ev.ToolCalled(
            raw.get("call_id") or raw["id"], item.name, arguments_of(item.arguments)
        )
    about = getattr(call, "description", None)
    return ev.ApprovalRequested(call.id, call.name, call.arguments, ("approve", "reject"), about)


def items_from(messages: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for message in messages:
        if message["role"] == "tool":
            id, output = message["tool_call_id"], message["content"]
            yield {"type": "function_call_output", "call_id": id, "output": output}
        elif calls := message.get("tool_calls"):
            yield from (
                {"type": "function_call", "call_id": c["id"], **c["function"]} for c in calls
            )
        else:
            yield message


def normalized(item: dict[str, Any]) -> dict[str, Any]:
    """Without the differences that the SDK makes when it saves an item."""
    if isinstance(text := item.get("content"), str):
        item = item | {"content": [{"type": "output_text", "text": text}]}
    return item | {"status": None}


def without_context(value: Any) -> Any:
    """Each agent that is paused inside a tool has a state of its own, with another copy."""
    if isinstance(value, list):
        return [without_context(member) for member in value]
    if not isinstance(value, dict):
        return value
    if "$schemaVersion" in value:
        value = value | {"context": value["context"] | {"context": None, "context_meta": None}}
    return {name: without_context(member) for name, member in value.items()}
