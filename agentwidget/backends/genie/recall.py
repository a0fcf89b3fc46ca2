"""Reads an earlier conversation back from Genie."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from ...conversation import events as ev
from ...conversation.content import text_content
from ...conversation.errors import AgentError, RequestError, suppress_status
from ...transport.json_access import dig, text_at
from ...transport.run_context import RunContext
from ..base import HeldConversation
from . import message_reader as messages
from .api import NOT_OFFERED, RATINGS, GenieApi, MessageId, created_at
from .item_reader import ItemReader, items_of_turn
from .results import ResultFetcher
from .shown import Shown

_WITH_RESULTS = 10
"""The latest turns, whose results are fetched at once. Each takes a request or more."""
_OFFERED = 50
_SEARCHED = 1_000
_THUMBS = {word: value for value, word in RATINGS.items()}


def latest_conversations(api: GenieApi, context: RunContext) -> list[HeldConversation]:
    return [
        HeldConversation(id, text_at(each, "title") or id, created_at(each) or None)
        for each in itertools.islice(api.conversations(context), _OFFERED)
        if (id := text_at(each, "conversation_id"))
    ]


def recall(
    api: GenieApi, conversation: str, context: RunContext, *, agent_mode: bool
) -> list[ev.Event]:
    """A conversation's events. No query runs again. `agent_mode` counts if Genie does not say."""
    try:
        held = [m for m in api.messages(conversation, context) if text_at(m, "content")]
    except RequestError as error:
        if error.status not in (400, 404):
            raise
        raise AgentError(
            f"This Genie Agent has no conversation {conversation!r}. Genie chooses the ids itself: "
            "pass an earlier session's `session_id`, or leave session_id= out for a new one.",
            unsent=True,
        ) from None
    agent_mode = _is_agent_mode(api, conversation, context, default=agent_mode)
    listed = api.agent_items(conversation, context) if agent_mode else []
    events: list[ev.Event] = [ev.Moved(conversation, renames=True)]
    for at, message in enumerate(held):
        if id := MessageId.within(message, conversation):
            events.append(ev.Asked(text_content(message["content"]), source="server"))
            events += kept_by_genie(id, agent_mode=agent_mode)
            repeats = sum(each["content"] == message["content"] for each in held[at + 1 :])
            said = items_of_turn(listed, id, message["content"], repeats)
            events += _answer(api, id, message, said, context, agent_mode, age=len(held) - 1 - at)
            events += _rating(dig(message, "feedback"))
    return events


def kept_by_genie(id: MessageId, *, agent_mode: bool) -> Iterator[ev.Event]:
    """What later runs, and feedback, need to know of a turn."""
    yield ev.StateSaved({"agent_mode": agent_mode})
    yield ev.Rateable("Genie", id.handle)


def _is_agent_mode(api: GenieApi, conversation: str, context: RunContext, *, default: bool) -> bool:
    """The conversation's mode. Only the list has it, and that leaves out other users'."""
    with suppress_status(*NOT_OFFERED):
        for each in itertools.islice(api.conversations(context), _SEARCHED):
            if text_at(each, "conversation_id") == conversation:
                kind = text_at(each, "agent_type")
                return kind.endswith("_AGENT") if kind else default
    return default


def _answer(
    api: GenieApi,
    id: MessageId,
    message: Any,
    said: list[Any],
    context: RunContext,
    agent_mode: bool,
    age: int,
) -> Iterator[ev.Event]:
    """The events of one answer. `said` has its items, and `age` counts the turns after it."""
    shown, has_ended = Shown(), messages.has_ended(message)
    failure = messages.failure_of(text_at(message, "status"), message.get("error"))
    if said:
        reader = ItemReader(shown, id.handle)
        yield from (*reader.listed(said), *messages.suggestions_in(message))
        if age == 0 and reader.approvals and not failure:
            yield from reader.approvals
            yield ev.Ended("interrupted")
            return
    elif has_ended or not agent_mode:
        fetcher = ResultFetcher(api, id, context, may_rerun=False)
        fetch = fetcher.returned if age < _WITH_RESULTS else fetcher.postponed
        yield from messages.queries_in(message, shown)
        if has_ended:
            yield from messages.answer_in(message, shown, fetch)
    if has_ended:
        yield ev.Ended("failed", str(failure)) if failure else ev.Ended("completed")
        return
    # A run, so that it can be rejoined.
    yield from (ev.Started(id.message), ev.Sending(id.handle, True, agent_mode))
    yield from (ev.Accepted(id.handle), ev.Ended("stopped", detached=True, reached=True))


def _rating(feedback: Any) -> Iterator[ev.Event]:
    value, comment = _THUMBS.get(text_at(feedback, "rating") or ""), text_at(feedback, "comment")
    if value is not None or comment:
        yield ev.Rated(value, comment or None, saved=True)
