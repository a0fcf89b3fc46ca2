"""LongRunningAgentServer: Responses runs that live in the background and can be rejoined."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from ...conversation import events as ev
from ...conversation.errors import RequestError
from ...transport.json_access import dig, number_at, text_at
from ...transport.reply import DONE, Reply
from ..base import Request
from ..formats.responses_reader import ResponsesReader
from ..reconnect import IDLE_S, ReconnectPolicy, cut_short
from .backend import TRACE_HEADER, StatelessBackend, conclude, read_answer

_UNFINISHED = ("queued", "in_progress")


class LongRunningBackend:
    """A backend that asks for background runs. A server that ignores that is read as usual."""

    def __init__(self, foreground: StatelessBackend, *, is_certain: bool) -> None:
        self._foreground = foreground
        self._is_certain = is_certain

    def run(self, request: Request) -> Iterator[ev.Output]:
        if request.options["mode"] == "wait" and not request.run.sent:
            return self._foreground.run(request)
        return _BackgroundRun(self._foreground, request).follow(outlives=self._is_certain)


class _BackgroundRun:
    """One run, followed across broken connections until it is over."""

    def __init__(self, foreground: StatelessBackend, request: Request) -> None:
        self._foreground = foreground
        self._http = foreground.http
        self._request = request
        self._reader = ResponsesReader()
        self._reconnect = ReconnectPolicy(request)
        self._streaming = request.options["mode"] == "stream"
        self._id = request.run.handle
        self._must_rewind = request.run.sent
        self._cursor = -1
        self._done = False

    def follow(self, *, outlives: bool) -> Iterator[ev.Output]:
        if self._id is None:
            body = self._foreground.body(self._request) | {"background": True}
            yield ev.Sending(outlives=outlives)
            yield from self._post(body | {"stream": True} if self._streaming else body)
        while self._id and not self._is_over:
            try:
                yield from self._advance()
            except RequestError as error:
                self._reconnect.recover(error)
        yield from conclude(self._reader, complete=self._done)

    @property
    def _is_over(self) -> bool:
        return self._done or bool(self._reader.failure)

    def _post(self, body: dict[str, Any]) -> Iterator[ev.Output]:
        path, context = self._foreground.path, self._request.context
        try:
            with self._http.open(
                "POST", path, context, body=body, headers=TRACE_HEADER, once=True
            ) as reply:
                if reply.is_stream:
                    yield from self._read(reply)
                    return
                answer = reply.body()
        except RequestError as error:
            if error.status or error.unsent:
                raise
            if self._id is None and not self._reader.failure:
                yield from self._reader.flush()
                raise cut_short(str(error)) from None
            context.report("Reconnecting")
            return
        if dig(answer, "status") in _UNFINISHED and (id := text_at(answer, "id")):
            self._id = id
            yield ev.Accepted(id)
        else:
            yield from self._take(answer)

    def _advance(self) -> Iterator[ev.Output]:
        path = f"{self._foreground.path}/{quote(self._id or '', safe='')}"
        if self._streaming:
            yield from self._reconnect.despite_breaks(self._read_more(path))
            if self._is_over:
                return
        state = self._http.get(path, self._request.context)
        self._reconnect.answered()
        is_unfinished = dig(state, "status") in _UNFINISHED
        if self._streaming and (is_unfinished or not self._reconnect.stream_is_spent()):
            self._reconnect.reconnect()
        elif is_unfinished:
            self._reconnect.wait()
        else:
            # The stream has nothing more to say, so the stored answer takes its place.
            self._must_rewind |= self._cursor >= 0
            yield from self._take(state)
            yield from self._follow_move(number_at(state, "attempt_number") or 1)

    def _read_more(self, path: str) -> Iterator[ev.Output]:
        params = {"stream": "true", "starting_after": max(self._cursor, 0)}
        context = self._request.context
        with self._http.open("GET", path, context, params=params, idle=IDLE_S) as reply:
            yield from self._read(reply)

    def _follow_move(self, attempt: int) -> Iterator[ev.Output]:
        """A stream names the conversation that a resumed run moved to. A status only implies it."""
        if attempt > 1 and not self._streaming:
            request = self._request
            yield ev.Moved(f"{request.moved_to or request.session_id}::attempt-{attempt}")

    def _take(self, answer: Any) -> Iterator[ev.Output]:
        if self._must_rewind and dig(answer, "output"):
            self._reader = ResponsesReader()
            yield ev.Rewound()
        yield from read_answer(answer, self._reader)
        self._done = True

    def _read(self, reply: Reply) -> Iterator[ev.Output]:
        for _, frames in reply.batches():
            had_id = self._id is not None
            unread, is_last = self._unread(frames)
            if self._id and not had_id:
                yield ev.Accepted(self._id)
            if unread and self._must_rewind:
                self._must_rewind = False
                yield ev.Rewound()
            yield from self._reader.frames(unread)
            if self._done:
                reply.drain()
            if is_last:
                return

    def _unread(self, frames: list[Any]) -> tuple[list[Any], bool]:
        """The frames after the cursor, and whether the stream ends with them."""
        unread: list[Any] = []
        for frame in frames:
            if not isinstance(frame, dict):
                self._done = frame == DONE
            elif "error" in frame and dig(frame, "error", "code") == "stream_timeout":
                return unread, True
            # Without `response_id`, a sequence number is the model's and restarts at will.
            elif id := text_at(frame, "response_id"):
                self._id = self._id or id
                if type(number := frame.get("sequence_number")) is int:
                    if number <= self._cursor:
                        continue
                    self._cursor = number
                    self._reconnect.progressed()
            if self._done:
                break
            unread.append(frame)
        return unread, self._done
