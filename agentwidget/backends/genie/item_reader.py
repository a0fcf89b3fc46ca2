"""Reads Agent mode's items, from its stream or from the conversation's list of them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...conversation import events as ev
from ...conversation.logins import CONSENT_ITEM
from ...conversation.query_result import QueryResult
from ...transport.json_access import dig, items, text_at
from ..formats.common_fields import arguments_of
from ..formats.content import citation, parts_of, plain_text, reasoning_of, text_of
from . import previews
from .api import MessageId
from .question import is_question
from .results import is_same_sql
from .shown import Shown

_WENT_WRONG = ("failed", "incomplete")


class ItemReader:
    """The reader of one response. An item may come any number of times, whole each time.

    `handle` names the response, once Genie has said which it is.
    """

    def __init__(self, shown: Shown, handle: str | None = None) -> None:
        self._shown, self.handle = shown, handle
        self._tables: dict[str, QueryResult | None] = {}
        self._prompts: dict[str, Any] = {}
        self._finished: list[Any] = []

    @property
    def approvals(self) -> list[ev.ApprovalRequested]:
        """The calls that wait. Genie still lists the prompts that have been answered."""
        return [
            ev.ApprovalRequested(
                id,
                text_at(item, "name") or "tool",
                arguments_of(item.get("arguments")),
                ("approve", "reject"),
                text_at(item, "message") or f"On the connector {_connector(item)}.",
            )
            for id, item in self._prompts.items()
            if id not in self._shown.calls
        ]

    def item(self, item: Any, *, done: bool) -> Iterator[ev.Event]:
        if item in self._finished or not isinstance(item, dict):
            return
        kind = text_at(item, "type")
        if done:
            self._finished.append(item)
        if kind == "message":
            yield from self._message(item, done)
        elif not done:
            return
        elif kind == "reasoning":
            yield from self._shown.reasoning(reasoning_of(item))
        elif kind == "function_call":
            yield from self._call(text_at(item, "call_id") or text_at(item, "id") or "", item)
        elif kind == "function_call_output":
            yield from self._output(item)
        elif kind == "mcp_call":
            id = text_at(item, "approval_request_id") or text_at(item, "id") or ""
            yield from self._call(id, item)
            said = f"Genie reports this call as {item.get('status')}, and does not give its output."
            yield from self._shown.result(
                ev.ToolReturned(id, said, item.get("status") in _WENT_WRONG)
            )
        elif item.get("elicitation_type") == "oauth_login":
            id, connector = text_at(item, "id") or "", _connector(item)
            asked = {
                "type": CONSENT_ITEM,
                "server_label": connector,
                "consent_link": item.get("url"),
            }
            yield from self._shown.call(ev.ToolCalled(id, connector, {}, hosted=True))
            yield from self._shown.result(ev.ToolReturned(id, asked, failed=True))
        elif kind == "elicitation":
            self._prompts[text_at(item, "id") or ""] = item
        else:
            yield ev.Unknown(item)

    def listed(self, listed: list[Any]) -> Iterator[ev.Event]:
        """Reads items with no event around them. Their status says whether they are done."""
        for item in listed:
            is_prompt = dig(item, "type") == "elicitation"
            yield from self.item(item, done=is_prompt or dig(item, "status") != "in_progress")

    def _call(self, id: str, item: dict[str, Any]) -> Iterator[ev.Event]:
        name, arguments = text_at(item, "name") or "tool", arguments_of(item.get("arguments"))
        return self._shown.call(ev.ToolCalled(id, name, arguments))

    def _output(self, item: dict[str, Any]) -> Iterator[ev.Event]:
        id = text_at(item, "call_id") or (text_at(item, "id") or "").removesuffix("_output")
        output, has_failed = plain_text(item.get("output")), item.get("status") in _WENT_WRONG
        table = self._tables[id] = None if has_failed else previews.from_markdown(output)
        is_query = id in self._shown.calls and text_at(self._shown.calls[id].arguments, "sql")
        handle = self.handle if is_query and not has_failed else None
        output = table.as_output() if table else output
        return self._shown.result(ev.ToolReturned(id, output, has_failed, handle=handle))

    def _message(self, item: dict[str, Any], done: bool) -> Iterator[ev.Event]:
        if item.get("role") == "user":
            return
        yield from self._shown.text(_text(item), text_at(item, "id"), done=done)
        for part in parts_of(item.get("content")) if done else ():
            yield from map(citation, items(part, "annotations"))
            yield from self._typed(dig(part, "metadata"))
            if text_of(part) is None:
                yield ev.Unknown(part)

    def _typed(self, metadata: Any) -> Iterator[ev.Event]:
        """Adds the columns' types to a result. Only the report's own tables have them."""
        for id, call in self._shown.calls.items():
            is_its = is_same_sql(text_at(call.arguments, "sql"), dig(metadata, "sql"))
            preview = self._tables.get(id)
            if is_its and preview and (found := previews.from_metadata(metadata, preview)):
                table, is_whole = found
                yield ev.ResultRevised(id, table.as_output(), None if is_whole else self.handle)


def items_of_turn(
    listed: list[Any], id: MessageId, question: str | None, repeats: int = 0
) -> list[Any]:
    """What follows a question, which is told by its id, or else by its text if that is given.

    `repeats` counts the later questions with that text.
    """
    starts = [at for at, item in enumerate(listed) if dig(item, "role") == "user"]
    found = [at for at in starts if dig(listed[at], "id") == f"{id.message}_input"]
    if question and not found:
        same = [at for at in starts if is_question(_text(listed[at]), question)]
        found = same[: -repeats or None]
    if not found:
        return []
    return listed[found[-1] + 1 : next((at for at in starts if at > found[-1]), None)]


def _text(message: dict[str, Any]) -> str:
    return "\n\n".join(filter(None, map(text_of, parts_of(message.get("content")))))


def _connector(item: Any) -> str:
    return text_at(item, "display_name") or text_at(item, "server_label") or "its tool"
