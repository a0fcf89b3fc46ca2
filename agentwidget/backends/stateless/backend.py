"""Agents behind one POST that must never be repeated: AgentServer, Model Serving, chat."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...conversation import events as ev
from ...conversation.errors import AgentError, RequestError, RunFailed
from ...transport.http import Http
from ...transport.reply import DONE, Reply
from ..base import Request
from ..formats.file_limits import ANY_FILE, FileLimits
from ..formats.reader import Reader
from ..formats.wire_format import FORMATS, Format
from ..reconnect import cut_short
from .long_task import with_continuations

TRACE_HEADER = {"x-mlflow-return-trace-id": "true"}

_CANNOT_STREAM = re.compile(
    r"Streaming implementation not provided|No stream function registered"
    r"|does not support (`?predict_stream|streaming)"
    r"|streaming is not supported (for|by) this (model|endpoint)",
    re.IGNORECASE,
)
_UNSTREAMED = (
    "Nothing was sent again, as a sub-agent may have said that after tools ran. Retry, which asks "
    'without streaming, or pass mode="wait" from the start.'
)


@dataclass
class StatelessBackend:
    """A backend that sends one POST for each run, and more only if the agent asks to go on."""

    http: Http
    format: Format
    path: str
    with_context: bool = True
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """Fields of every request, unless an option replaces them."""
    sends_done: bool = False
    """Whether the server is known to end its streams with `[DONE]`."""
    own_refusal: int = 0
    """The status that the server's refusal to stream has, if no agent's failure can have it."""
    can_stream: bool = True
    files: FileLimits = ANY_FILE

    def run(self, request: Request) -> Iterator[ev.Output]:
        yield from self.files.crowded_out(request)
        yield from with_continuations(request, self.body, self._post)

    def _post(self, request: Request, body: dict[str, Any]) -> Generator[ev.Output, None, None]:
        return self.send(request, body, self.format.reader())

    def send(
        self, request: Request, body: dict[str, Any], reader: Reader
    ) -> Generator[ev.Output, None, None]:
        if self.can_stream and request.options["mode"] != "wait":
            try:
                yield from self._exchange(request, body | {"stream": True}, reader)
                return
            except AgentError as error:
                if not _CANNOT_STREAM.search(str(error)):
                    raise
                self.can_stream = False
                if not (isinstance(error, RequestError) and error.status == self.own_refusal):
                    error.args = (f"{error} {_UNSTREAMED}",)
                    raise
        body.pop("stream_options", None)  # OpenAI refuses it without a stream.
        yield from self._exchange(request, body, reader)

    def body(self, request: Request, model: str | None = None) -> dict[str, Any]:
        options, request = request.options, self.files.fitted(request, with_results=bool(model))
        body = self.format.body(request, with_context=self.with_context, model=model)
        body |= self.fixed
        if options["model"]:
            body["model"] = options["model"]
        if options["databricks_options"]:
            defaults = self.fixed.get("databricks_options", {})
            body["databricks_options"] = defaults | options["databricks_options"]
        return body

    def _exchange(
        self, request: Request, body: dict[str, Any], reader: Reader
    ) -> Iterator[ev.Output]:
        try:
            with self.http.open(
                "POST", self.path, request.context, body=body, headers=TRACE_HEADER, once=True
            ) as reply:
                complete = yield from read_reply(reply, reader, sends_done=self.sends_done)
        except RequestError as error:
            if error.status or error.unsent:
                raise
            yield from reader.flush()
            raise reader.failure or cut_short(str(error)) from None
        yield from conclude(reader, complete=complete)


def read_reply(
    reply: Reply, reader: Reader, *, sends_done: bool
) -> Generator[ev.Output, None, bool]:
    """True if the reply reached its proper end. A broken connection raises."""
    if not reply.is_stream:
        yield from read_answer(reply.body(), reader)
        return True
    unread: list[Any] | None = []
    for _, frames in reply.batches():
        is_whole = DONE in frames
        for event in reader.frames(frames[: frames.index(DONE)] if is_whole else frames):
            if unread is not None:
                unread = [*unread[-50:], event.data] if type(event) is ev.Unknown else None
            yield event
        if is_whole:
            reply.drain()
            break
    else:
        is_whole = reader.is_closed and not (sends_done or reply.is_torn)
    if unread and _has_words(unread):
        raise _wrong_protocol()
    return is_whole


def _has_words(frames: list[Any]) -> bool:
    """Whether another format finds an answer in what this one could not read at all."""
    readers = (format.reader() for format in FORMATS.values())
    events = (event for reader in readers for event in reader.frames(frames))
    return any(isinstance(event, ev.TextDelta | ev.TextDone) for event in events)


def _wrong_protocol() -> RunFailed:
    return RunFailed(
        "The answer is not in the format of this protocol; `turn.unknown_events` holds it. "
        "Check the address, or pass another protocol=."
    )


def read_answer(body: Any, reader: Reader) -> Iterator[ev.Output]:
    if not reader.is_answer(body):
        yield ev.Unknown(body)
        raise _wrong_protocol()
    yield from reader.answer(body)


def conclude(reader: Reader, *, complete: bool = True) -> Iterator[ev.Output]:
    yield from reader.flush()
    if reader.failure:
        raise reader.failure
    if not complete:
        raise cut_short()
