"""Lets a graph's tool return a table, a figure or an image, which LangChain would only `str`."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from ...private_api import node_with_tools
from ...transport.json_access import text_at
from ..file_parts import graph_part
from ..formats.returned_files import Returned, returned_in_framework


class _Artifact(NamedTuple):
    """What a tool's message holds until the run's callback has seen it."""

    returned: Returned
    own: Any


def with_file_tools(node: Any) -> Any:
    """A copy of a `ToolNode`, with copies of its tools."""
    return node_with_tools(node, {name: _copied(tool) for name, tool in node.tools_by_name.items()})


def take_files(message: Any, *, with_pictures: bool) -> Returned | None:
    """The result in a tool's new message, if it has files. The message is made ready to send."""
    if not isinstance(artifact := getattr(message, "artifact", None), _Artifact):
        return None
    message.artifact = artifact.own
    if with_pictures:
        message.content = artifact.returned.content(graph_part)
    return artifact.returned


def is_chat_completion(message: Any) -> bool:
    """Whether a model's message came by that API, which refuses a picture in a tool's result."""
    reason = text_at(getattr(message, "response_metadata", None), "finish_reason") or ""
    return reason.startswith(("tool_calls", "stop"))


def _copied(tool: Any) -> Any:
    function, coroutine = getattr(tool, "func", None), getattr(tool, "coroutine", None)
    if not ((function or coroutine) and {"func", "coroutine"} <= vars(tool).keys()):
        return tool
    has_artifact = tool.response_format == "content_and_artifact"

    def result(value: Any) -> Any:
        if has_artifact and not (isinstance(value, tuple) and len(value) == 2):
            return value  # LangChain says what is wrong with it.
        content, own = value if has_artifact else (value, None)
        found = returned_in_framework(content)
        return (found.text, _Artifact(found, own)) if found else (content, own)

    changes: dict[str, Any] = {"response_format": "content_and_artifact"}
    if function:
        changes["func"] = functools.wraps(function)(lambda *a, **k: result(function(*a, **k)))
    if coroutine:

        @functools.wraps(coroutine)
        async def run(*arguments: Any, **keywords: Any) -> Any:
            return result(await coroutine(*arguments, **keywords))

        changes["coroutine"] = run
    return tool.model_copy(update=changes)
