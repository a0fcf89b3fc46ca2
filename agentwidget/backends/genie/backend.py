"""Asks Genie a question once, and follows the answer across broken connections."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...conversation import events as ev
from ...conversation.errors import (
    AgentError,
    DecidedElsewhere,
    RequestError,
    RunFailed,
    SignInError,
)
from ...transport.json_access import dig, items, text_at
from ...transport.reply import Reply
from ..base import Request
from ..reconnect import ReconnectPolicy
from . import message_reader as messages
from .api import GenieApi, MessageId
from .item_reader import ItemReader, items_of_turn
from .question import agent_post, chat_post, conversation_of, find_posted
from .recall import kept_by_genie, recall
from .results import ResultFetcher
from .shown import Shown

_SILENCE_S = 120.0
"""How long a stream may be silent before the answer is polled instead."""
_LONGEST_PAUSE_S = 2.0
_WITH_STATUS = ("response.completed", "response.incomplete")
_CLOSING = (*_WITH_STATUS, "response.failed")
_GONE = "The conversation may have been deleted, or be another agent's. Start a new one."
_NOT_ENABLED = (
    "Agent mode may not be turned on under the workspace's Previews. For chat mode, leave "
    "protocol= out."
)


@dataclass(frozen=True)
class GenieBackend:
    """The backend of a Genie Agent. `agent_mode` is the mode of a conversation that it begins."""

    api: GenieApi
    agent_mode: bool

    def run(self, request: Request) -> Iterator[ev.Output]:
        kept = dig(request.state, "agent_mode")  # A conversation cannot change its mode.
        return _Answer(self.api, request, self.agent_mode if kept is None else kept).follow()

    def cancel(self, request: Request) -> None:
        run = request.run
        id = MessageId.parse(run.handle or "") if run.accepted else None
        if id is None and not request.decided:
            id = find_posted(self.api, request)
        if id is None:
            raise AgentError("Genie had not yet said which response it is.")
        below = ("conversations", id.conversation, "responses", id.message, "cancel")
        try:
            self.api.http.call("POST", self.api.agent_path(*below), request.context, body={})
        except RequestError:
            if not messages.has_ended(self.api.message(id, request.context)):
                raise


class _Answer:
    """One run. Genie has no id under which it takes a question once, so none is posted again."""

    def __init__(self, api: GenieApi, request: Request, agent_mode: bool) -> None:
        self._api, self._request, self._context = api, request, request.context
        self._agent_mode = agent_mode
        self._shown = Shown(request.turn.parts)
        self._reconnect = ReconnectPolicy(request)
        self._id: MessageId | None = None
        self._items = ItemReader(self._shown) if agent_mode else None
        self._lost = "The wait for Genie was cut before it confirmed the question."
        self._status: str | None = None
        self._failure: RunFailed | None = None
        self._is_over = False

    def follow(self) -> Iterator[ev.Output]:
        run = self._request.run
        if run.accepted:
            self._take(MessageId.parse(run.handle or ""))
        elif not run.sent:
            self._require_still_waiting()
            yield from self._post()
        while not self._is_over:
            try:
                yield from self._poll(self._id) if self._id else self._find()
                self._reconnect.answered()
            except RequestError as error:
                if error.status == 404 or not (
                    self._id or error.transient or isinstance(error, SignInError)
                ):
                    raise RunFailed(f"Genie cannot find the question. {_GONE} {error}") from None
                self._reconnect.recover(error)
        if self._failure:
            raise self._failure
        if self._items:
            yield from self._items.approvals

    def _require_still_waiting(self) -> None:
        """Raises if another session has reopened the conversation, and decided there."""
        decided = {call.id for call in self._request.decided}
        if not (decided and (conversation := conversation_of(self._request))):
            return
        listed = self._api.agent_items(conversation, self._context)
        said = ItemReader(Shown()).listed(listed)
        if any(isinstance(event, ev.ToolReturned) and event.id in decided for event in said):
            present = recall(self._api, conversation, self._context, agent_mode=True)
            raise DecidedElsewhere.showing(present)

    def _post(self) -> Iterator[ev.Output]:
        request, context = self._request, self._context
        path, body = (agent_post if self._agent_mode else chat_post)(self._api, request)
        # Decisions get no handle: nothing would find them, and the ledger has to note them.
        yield ev.Sending(None if request.decided else request.run.id, True, self._agent_mode)
        deadline = time.monotonic() + request.options["reconnect_timeout"]
        while True:
            try:
                with self._api.http.open(
                    "POST", path, context, body=body, idle=_SILENCE_S
                ) as reply:
                    yield from self._read(reply)
                break
            except RequestError as error:
                # A response that was cancelled holds the conversation until its step ends.
                if error.status == 409 and not request.decided and time.monotonic() < deadline:
                    context.nothing_arrived = True
                    context.report("Waiting for Genie's last answer to end")
                    self._reconnect.wait(_LONGEST_PAUSE_S)
                    context.nothing_arrived = False
                    continue
                if error.unsent or (error.status and not error.transient):
                    raise self._refusal(error) from None
                self._lost = str(error)
                break
        if request.decided and self._id is None:
            raise AgentError(
                f"{self._lost} Genie may have the decisions, so they were not sent again. Reopen "
                "the conversation with session_id= to see."
            )

    def _refusal(self, error: RequestError) -> RequestError:
        """The error, as unsent: a run that began would report its failure in its message."""
        error.unsent = True
        if error.status == 404:
            causes = [_GONE * bool(conversation_of(self._request)), _NOT_ENABLED * self._agent_mode]
            error.args = (" ".join(filter(None, [str(error), *causes])),)
        return error

    def _read(self, reply: Reply) -> Iterator[ev.Output]:
        if not reply.is_stream:
            yield from self._accept(reply.body())
            return
        for frame in (frame for _, frames in reply.batches() for frame in frames):
            kind, response = text_at(frame, "type") or "", dig(frame, "response")
            if self._id is None:
                yield from self._accept(response)
            if kind in _CLOSING or dig(frame, "error"):
                yield from self._close(kind, response or frame)
                reply.drain()
                return
            if self._items and kind.startswith("response.output_item."):
                yield from self._items.item(dig(frame, "item"), done=kind.endswith(".done"))

    def _close(self, kind: str, response: Any) -> Iterator[ev.Output]:
        status = text_at(response, "status") if kind in _WITH_STATUS else "failed"
        self._failure, self._is_over = messages.failure_of(status, dig(response, "error")), True
        if not self._items:
            self._is_over = self._failure is not None
            return
        yield from self._items.listed(items(response, "output"))
        if status == "incomplete" and not self._items.approvals:
            self._failure = RunFailed("Genie ended before its answer was whole. Retry.")
        elif status == "completed" and self._id:
            with contextlib.suppress(RequestError):  # Only the message has suggestions.
                yield from messages.suggestions_in(self._api.message(self._id, self._context))

    def _find(self) -> Iterator[ev.Output]:
        self._context.report("Reconnecting")
        if (id := find_posted(self._api, self._request)) is None:
            raise RunFailed(
                f"{self._lost} Genie may have the question, so it was not sent again. Retry to "
                "ask it anew."
            )
        yield from self._accepted(id)

    def _accept(self, receipt: Any) -> Iterator[ev.Output]:
        if id := MessageId.within(receipt, conversation_of(self._request)):
            yield from self._accepted(id)

    def _accepted(self, id: MessageId) -> Iterator[ev.Output]:
        self._take(id)
        if self._request.moved_to is None:
            yield ev.Moved(id.conversation, renames=True)
        yield from kept_by_genie(id, agent_mode=self._agent_mode)
        yield ev.Accepted(id.handle)

    def _take(self, id: MessageId) -> None:
        self._id = id
        if self._items:
            self._items.handle = id.handle

    def _poll(self, id: MessageId) -> Iterator[ev.Output]:
        message = self._api.message(id, self._context)
        has_ended = messages.has_ended(message)
        if (status := text_at(message, "status")) != self._status:
            self._status = status
            self._reconnect.progressed()
            yield messages.step_of(message)
        if self._items:
            # By its text, a question that is not listed yet could pass for an earlier one.
            question = self._request.prompt if has_ended or self._request.decided else None
            listed = items_of_turn(
                self._api.agent_items(id.conversation, self._context), id, question
            )
            yield from self._items.listed(listed)
            if listed and has_ended:  # The message would say the report again, in other words.
                yield from messages.suggestions_in(message)
                message = message | {"attachments": []}
            elif has_ended:
                yield from messages.queries_in(message, self._shown)
            has_ended |= bool(self._items.approvals)
        else:
            yield from messages.dropped_from(message, self._shown)
            yield from messages.queries_in(message, self._shown)
        if not has_ended:
            self._reconnect.wait(_LONGEST_PAUSE_S)
            return
        yield ev.Working("Fetching the result")
        fetcher = ResultFetcher(self._api, id, self._context)
        yield from messages.answer_in(message, self._shown, fetcher.returned)
        self._failure, self._is_over = messages.failure_of(status, message.get("error")), True
