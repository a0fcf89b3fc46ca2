"""DurableAgentServer: runs with ids, which can be sent again and rejoined safely."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from functools import cached_property
from typing import Any
from urllib.parse import quote

from ..conversation import events as ev
from ..conversation.errors import AgentError, DecidedElsewhere, RequestError, RunFailed
from ..transport.failures import run_failure
from ..transport.http import Http
from ..transport.json_access import dig
from ..transport.reply import Reply
from .base import Request
from .invocations_input import invocation_input
from .invocations_reader import InvocationsReader, restates_stream
from .rejoin import IDLE_S, Patience

ROUTE = "/api/invocations"
_QUEUED = "Queued behind an earlier run"
_FINAL = ("completed", "interrupted", "failed")


class InvocationsBackend:
    def __init__(self, http: Http) -> None:
        self._http = http

    def run(self, request: Request) -> Iterator[ev.Event]:
        return _Invocation(self._http, request).follow()


def routing_header(session_id: str) -> dict[str, str]:
    return {"X-Routing-Key": quote(session_id, safe="!#$&'()*+,/:;=?@[]", errors="replace")}


class _Invocation:
    def __init__(self, http: Http, request: Request) -> None:
        self._http = http
        self._request = request
        self._id = request.run.id
        self._path = f"{ROUTE}/{quote(self._id, safe='')}"
        self._headers = routing_header(request.session_id)
        self._reader = InvocationsReader(request.run.carried, self._id)
        self._patience = Patience(request)
        self._streaming = request.options.mode == "stream"
        self._may_have_arrived = self._must_rewind = request.run.sent
        self._accepted = request.run.accepted
        self._may_be_forgotten = False
        self._cursor: int | None = None
        self._state: Any = None

    def follow(self) -> Iterator[ev.Event]:
        if not self._may_have_arrived:
            self._body()  # A faulty `input` function must fail before anything counts as sent.
            yield ev.Sending(self._id, outlives=True)
        while True:
            try:
                if (yield from self._advance()):
                    break
                self._patience.answered()
                if self._has_unread_events and self._state["status"] != "queued":
                    self._patience.reconnect()
                else:
                    self._patience.wait()
            except RequestError as error:
                if not self._may_have_arrived and (error.unsent or not error.transient):
                    raise
                self._may_have_arrived = True
                self._may_be_forgotten |= error.server_down
                self._patience.recover(error)
        yield from self._conclude()

    def _advance(self) -> Generator[ev.Event, None, bool]:
        """One round of requests; True once the run is over and all of it has been read."""
        if not self._accepted and self._may_have_arrived:
            yield from self._look_for_run()
        if not self._accepted:
            yield from self._post()
        elif self._has_unread_events:
            yield from self._patience.despite_breaks(self._read_more())
        if not self._is_over:
            self._state = self._get_state()
        return self._is_over and (not self._has_unread_events or self._patience.stream_is_spent())

    @property
    def _has_unread_events(self) -> bool:
        return self._streaming and not self._reader.ended

    @property
    def _is_over(self) -> bool:
        return dig(self._state, "status") in _FINAL

    def _body(self) -> dict[str, Any]:
        mode = self._request.options.mode
        flags = {} if mode == "wait" else {mode: True}
        session_id = self._request.session_id
        return {"id": self._id, "session_id": session_id, "input": self._input, **flags}

    @cached_property
    def _input(self) -> Any:
        return invocation_input(self._request)

    def _post(self) -> Iterator[ev.Event]:
        try:
            with self._http.open(
                "POST",
                ROUTE,
                self._request.control,
                body=self._body(),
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
            if self._request.run.decided and not self._accepted:
                yield from self._accept()
            raise
        except RequestError as error:
            if error.status == 409 and self._request.run.decided:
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

    def _look_for_run(self) -> Iterator[ev.Event]:
        try:
            self._state = self._get_state()
        except RequestError as error:
            # A server in development forgets its runs when it restarts, tools run or not.
            if error.status != 404 or self._may_be_forgotten:
                raise
        else:
            yield from self._accept()

    def _accept(self) -> Iterator[ev.Event]:
        self._accepted = self._may_have_arrived = True
        yield ev.Accepted(self._id)

    def _get_state(self) -> Any:
        try:
            state = self._http.get(self._path, self._request.control, headers=self._headers)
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
            self._request.control.report(_QUEUED)
        return state

    def _read_more(self) -> Iterator[ev.Event]:
        with self._http.open(
            "GET",
            f"{self._path}/events",
            self._request.control,
            params={} if self._cursor is None else {"after": self._cursor},
            headers=self._headers,
            idle=IDLE_S,
        ) as reply:
            yield from self._read(reply)

    def _read(self, reply: Reply) -> Iterator[ev.Event]:
        control, earlier = self._request.control, self._request.earlier
        # A queued run's stream is silent, so only the run that was left behind gives it away.
        queued = self._cursor is None and bool(earlier) and earlier[-1].detached
        control.report(_QUEUED if queued else None)
        for id, frame in reply.frames():
            if queued:
                queued = False
                control.report(None)
            if id.isdecimal() and len(id) < 100:
                if self._cursor is not None and int(id) <= self._cursor:
                    continue
                self._cursor = int(id)
                self._patience.progressed()
            if self._must_rewind:
                yield from self._rewind()
            yield from self._reader.frame(frame)
            if self._reader.ended:
                reply.drain()
                return

    def _rewind(self) -> Iterator[ev.Event]:
        """Not before the server answers: if it never does, the partial answer must stay."""
        if self._must_rewind:
            self._must_rewind = False
            yield ev.Rewound()

    def _conclude(self) -> Iterator[ev.Event]:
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
        if self._request.run.decided and dig(output, "output") == [] and self._reader.silent:
            raise RunFailed(
                "The agent had no waiting call any more, so nothing ran: it was answered "
                "elsewhere, or the server lost the session. Ask again."
            )
