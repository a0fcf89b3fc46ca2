"""The routes of one Genie Agent."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...conversation.errors import RequestError, UsageError, suppress_status
from ...transport.http import Http
from ...transport.json_access import dig, items, number_at, text_at
from ...transport.run_context import RunContext
from ...workspace.listing import paged

_ID = re.compile(r"[\w-]+", re.ASCII)
_PAGE = 100
NOT_OFFERED = (403, 404, 501)
"""The statuses of an optional route that this workspace, or this user, does not have."""
RATINGS = {True: "POSITIVE", False: "NEGATIVE", None: "NONE"}


class MessageId(NamedTuple):
    """A question and its answer. In Agent mode, `message` is the response's id."""

    conversation: str
    message: str

    @classmethod
    def parse(cls, handle: str) -> MessageId:
        conversation, _, message = handle.partition("/")
        return cls(conversation, message)

    @classmethod
    def within(cls, data: Any, conversation: str | None = None) -> MessageId | None:
        """The id in a message, a response, or the receipt of a new conversation."""
        for place in (data, dig(data, "message")):
            conversation = text_at(place, "conversation_id") or conversation
            if conversation and (id := text_at(place, "message_id") or text_at(place, "id")):
                return cls(conversation, id)
        return None

    @property
    def handle(self) -> str:
        return "/".join(self)


@dataclass(frozen=True)
class GenieApi:
    """A Genie Agent's REST API. Its older routes call the agent a space."""

    http: Http
    id: str

    def space_path(self, *below: str) -> str:
        return _path("spaces", self.id, *below)

    def agent_path(self, *below: str) -> str:
        return _path("agents", self.id, *below)

    def message_path(self, id: MessageId, *below: str) -> str:
        return self.space_path("conversations", id.conversation, "messages", id.message, *below)

    def message(self, id: MessageId, context: RunContext) -> Any:
        message = self.http.get(self.message_path(id), context)
        if not isinstance(message, dict):
            raise RequestError("Genie's answer is not a message.", transient=True)
        return message

    def messages(self, conversation: str, context: RunContext) -> list[Any]:
        """A conversation's messages, oldest first. The API promises no order."""
        path = self.space_path("conversations", conversation, "messages")
        return sorted(paged(self.http, path, "messages", context, page_size=_PAGE), key=created_at)

    def conversations(self, context: RunContext) -> Iterator[Any]:
        """The caller's conversations, with the most recently active first."""
        path = self.space_path("conversations")
        return paged(self.http, path, "conversations", context, page_size=_PAGE)

    def agent_items(self, conversation: str, context: RunContext) -> list[Any]:
        """All that was said and run in Agent mode. Empty if the workspace lacks the route."""
        path = self.agent_path("conversations", conversation, "items")
        found: list[Any] = []
        params: dict[str, Any] = {"limit": _PAGE}
        with suppress_status(*NOT_OFFERED):
            while True:
                page = self.http.get(path, context, params=params)
                found += items(page, "data")
                last = text_at(page, "last_id")
                if not (dig(page, "has_more") and last) or last == params.get("after"):
                    return found
                params = {"limit": _PAGE, "after": last}
        return []


def created_at(record: Any) -> float:
    """When a message or a conversation was made, in epoch seconds."""
    return (number_at(record, "created_timestamp") or 0) / 1000


def _path(*segments: str) -> str:
    """The route. An id from a user or from a file is checked, or it could lead to another."""
    for segment in segments:
        if not _ID.fullmatch(segment):
            raise UsageError(f"{segment[:80]!r} is not one of Genie's ids. Check it.", unsent=True)
    return "/".join(["/api/2.0/genie", *segments])
