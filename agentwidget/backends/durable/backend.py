"""DurableAgentServer: runs with ids, which can be sent again and rejoined safely."""

from __future__ import annotations

import dataclasses
from collections.abc import Generator, Iterator, Sequence
from functools import partial
from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from ...conversation import events as ev
from ...conversation.errors import AgentError, DecidedElsewhere, RequestError, RunFailed
from ...transport.failures import run_failure
from ...transport.http import Http
from ...transport.json_access import dig, text_at
from ...transport.reply import Reply
from ...workspace.targets import INVOCATIONS_ROUTE
from ..base import Address, Agent, Request, TraceLocation
from ..options import MODES
from ..reconnect import IDLE_S, ReconnectPolicy
from ..server import Server
from . import template_routes
from .pause_check import require_still_waiting
from .reader import InvocationsReader, restates_stream
from .request_input import Dialect, dialect_of, invocation_input, routing_header

_QUEUED = "Queued behind an earlier run"
_FINAL = ("completed", "interrupted", "failed")


def locate(target: object) -> Address | None:
    if isinstance(target, Server) and target.protocol == "invocations":
        return target.address(_connect)
    return None


def _connect(server: Server) -> Agent:
    config = template_routes.ui_config(server.http)
    tracing = dig(config, "tracing") if dig(config, "tracing", "enabled") else None
    experiment = text_at(tracing, "experiment_id") or server.traces.experiment
    backend = InvocationsBackend(server.http, config != {}, dialect_of(config))
    return replace(
        server.agent(backend, "DurableAgentServer"),
        modes=MODES,
        keeps_history=True,
        takes_text_history=backend.dialect != "langgraph",
        takes_input=True,
        models=template_routes.model_names(server.http, config),
        traces=TraceLocation(server.workspace, experiment, text_at(tracing, "url")),
        recall=partial(template_routes.recall, server.http),
    )


@dataclasses.dataclass(frozen=True)
class InvocationsBackend:
    """The backend of the `invocations` protocol. A chat page lets others into its sessions."""

    http: Http
    has_chat_page: bool
    dialect: Dialect

    def run(self, request: Request) -> Iterator[ev.Output]:
        return _Invocation(self, request).follow()


class _Invocation:
    """One run, followed across broken connections until it is over."""

    def __init__(self, backend: InvocationsBackend, request: Request) -> None:
        self._http, self._dialect = backend.http, backend.dialect
        self._has_chat_page = backend.has_chat_page or request.turn.source == "server"
        self._body: dict[str, Any] | None = None
        self._request = request
        self._id = request.run.id
        self._path = f"{INVOCATIONS_ROUTE}/{quote(self._id, safe='')}"
        self._headers = routing_header(request.session_id)
        self._reader = InvocationsReader(request.turn.calls_with(request.run.carried), self._id)
        self._reconnect = ReconnectPolicy(request)
        self._streaming = request.options["mode"] == "stream"
        self._may_have_arrived = self._must_rewind = request.run.sent
        self._accepted = request.run.accepted
        self._may_be_forgotten = False
        self._cursor = -1
        self._state: Any = None

    def follow(self) -> Iterator[ev.Output]:
        while True:
            try:
                if (yield from self._advance()):
                    break
                self._reconnect.answered()
                if self._has_unread_events and self._state["status"] != "queued":
                    self._reconnect.reconnect()
                else:
                    self._reconnect.wait()
            except RequestError as error:
                if not self._may_have_arrived and (error.unsent or not error.transient):
                    raise
                self._may_have_arrived |= self._body is not None
                self._may_be_forgotten |= error.server_down
                self._reconnect.recover(error)
        yield from self._conclude()

    def _advance(self) -> Generator[ev.Output, None, bool]:
        """One round of requests; True once the run is over and all of it has been read."""
        if not self._accepted and self._may_have_arrived:
            yield from self._look_for_run()
        if not self._accepted:
            yield from self._prepare()
            yield from self._post()
        elif self._has_unread_events:
            yield from self._reconnect.despite_breaks(self._read_more())
        if not self._is_over:
            self._state = self._get_state()
        return self._is_over and (not self._has_unread_events or self._reconnect.stream_is_spent())

    @property
    def _has_unread_events(self) -> bool:
        return self._streaming and not self._reader.ended

    @property
    def _is_over(self) -> bool:
        return dig(self._state, "status") in _FINAL

    def _prepare(self) -> Iterator[ev.Output]:
        """Whatever can fail without the server's knowing comes before anything counts as sent."""
        if self._body is None:
            request, mode = self._request, self._request.options["mode"]
            must_ask = request.decided and (self._has_chat_page or request.options["session_id"])
            names_pause = bool(must_ask) and require_still_waiting(self._http, request)
            input = invocation_input(request, self._dialect, names_pause=names_pause)
            flags: dict[str, bool] = {} if mode == "wait" else {mode: True}
            self._body = {"id": self._id, "session_id": request.session_id, "input": input, **flags}
            if not request.run.sent:
                yield ev.Sending(self._id, outlives=True)

    def _post(self) -> Iterator[ev.Output]:
        try:
            with self._http.open(
                "POST",
                INVOCATIONS_ROUTE,
                self._request.context,
                body=self._body,
                headers=self._headers,
                idle=IDLE_S,
            ) as reply:
                yield from self._accept()
                if reply.is_stream:
                    yield from self._read(reply)
                else:
                    answer = reply.body()
                    # A receipt may say "completed" already, but it never holds the output.
                    self._state = answer if reply.status == 200 else None
                    self._streaming &= not self._is_over
        except RunFailed:
            # The server has stored its refusal under this id, so the next try needs another.
            if self._request.decided and not self._accepted:
                yield from self._accept()
            raise
        except RequestError as error:
            if error.status == 409 and self._request.decided:
                raise DecidedElsewhere(
                    "That call was decided from another copy of this conversation, so this "
                    "decision changed nothing. Go on in that copy, or ask the agent what it did.",
                    unsent=True,
                ) from None
            if error.status not in (400, 500):
                raise
            # A failed blocking run gets these too. Without a run, asking again would not help.
            self._may_have_arrived = True
            yield from self._look_for_run()
            if not self._accepted:
                raise RunFailed(str(error), unsent=True) from None

    def _look_for_run(self) -> Iterator[ev.Output]:
        try:
            self._state = self._get_state()
        except RequestError as error:
            # A server in development forgets its runs when it restarts, tools run or not.
            if error.status != 404 or self._may_be_forgotten:
                raise
        else:
            yield from self._accept()

    def _accept(self) -> Iterator[ev.Output]:
        self._accepted = self._may_have_arrived = True
        yield ev.Accepted(self._id)

    def _get_state(self) -> Any:
        try:
            state = self._http.get(self._path, self._request.context, headers=self._headers)
        except RequestError as error:
            # A run that the server has forgotten since its stream said everything is still whole.
            if error.status in (404, 405) and self._reader.completed and not self._reader.silent:
                return {"status": "completed"}
            raise
        if dig(state, "status") not in (*_FINAL, "queued", "active"):
            raise RequestError(
                f"The run's status from {self._http.subject} is not one that a DurableAgentServer "
                "gives. Check the address and the protocol."
            )
        if state["status"] == "queued":
            self._request.context.report(_QUEUED)
        return state

    def _read_more(self) -> Iterator[ev.Output]:
        with self._http.open(
            "GET",
            f"{self._path}/events",
            self._request.context,
            params={} if self._cursor < 0 else {"after": self._cursor},
            headers=self._headers,
            idle=IDLE_S,
        ) as reply:
            yield from self._read(reply)

    def _read(self, reply: Reply) -> Iterator[ev.Output]:
        context, earlier = self._request.context, self._request.earlier
        # A queued run's stream is silent, so only the run that was left behind gives it away.
        queued = self._cursor < 0 and bool(earlier) and earlier[-1].detached
        context.report(_QUEUED if queued else None)
        for ids, frames in reply.batches():
            if queued:
                queued = False
                context.report(None)
            if frames := self._unread(ids, frames):
                yield from self._rewind()
                yield from self._reader.frames(frames)
            if self._reader.ended:
                reply.drain()
                return

    def _unread(self, ids: Sequence[str], frames: list[Any]) -> list[Any]:
        """A server may send again what is before the cursor."""
        unread, cursor = [], self._cursor
        for id, frame in zip(ids, frames, strict=True):
            if id.isdecimal() and len(id) < 100:
                if (number := int(id)) <= cursor:
                    continue
                cursor = number
            unread.append(frame)
        if cursor > self._cursor:
            self._cursor = cursor
            self._reconnect.progressed()
        return unread

    def _rewind(self) -> Iterator[ev.Output]:
        """Not before the server answers: if it never does, the partial answer must stay."""
        if self._must_rewind:
            self._must_rewind = False
            yield ev.Rewound()

    def _conclude(self) -> Iterator[ev.Output]:
        if self._state["status"] == "failed":
            yield from self._reader.flush()
            raise run_failure({"error": self._state.get("error") or "no reason was given"})
        output = self._state.get("output")
        is_whole = restates_stream(output) or (output is not None and self._reader.silent)
        if is_whole:
            yield from self._rewind()
        yield from self._reader.result(output)
        if self._has_unread_events and not is_whole:
            raise AgentError(
                "The run completed, but its stream breaks off each time, so the answer may be "
                "incomplete. Rejoin it to read the rest."
            )
        if self._request.decided and dig(output, "output") == [] and self._reader.silent:
            raise RunFailed(
                "The agent had no waiting call any more, so nothing ran: it was answered "
                "elsewhere, or the server lost the session. Ask again."
            )
