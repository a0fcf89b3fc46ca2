"""Reads a response as JSON or as server-sent events, within the limits."""

from __future__ import annotations

import contextlib
import itertools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import httpx
import msgspec

from ..conversation import limits
from ..conversation.errors import RunFailed
from ..private_api import wrap_body_reader
from .chunk_joiner import ChunkJoiner
from .json_access import dig
from .pacing import let_gather
from .run_context import RunContext
from .sse import server_events
from .watchdog import watchdog

DONE = "[DONE]"
_DRAIN_S = 0.15
_ENCODINGS = ("", "identity", "utf-8", "gzip", "deflate")
_LINE_BYTES = limits.EVENT_OVERHEAD // 4
"""What each line counts on top of its bytes. An event has up to four."""
_DATA = re.compile(rb"\s*(?:(?P<stream>data:|event:|id:)|[{\[])")
_decode = msgspec.json.Decoder().decode


class Reply:
    """An HTTP response whose body is still to be read.

    Attributes:
        is_torn: Whether the body ended in the middle of an event.
    """

    def __init__(
        self,
        response: httpx.Response,
        context: RunContext,
        hang_up: Callable[[], None],
        heard: Callable[[Sequence[str]], None],
    ) -> None:
        self._heard = heard
        self.status = response.status_code
        self.headers = response.headers
        self._context, self._hang_up = context, hang_up
        self._chunks = self._metered(response, context)
        self._event_bytes = 0
        self.is_torn = False
        media_type = response.headers.get("content-type", "").lower()
        self.is_stream, self.is_page = "text/event-stream" in media_type, "html" in media_type
        if self.is_page and self.status == 200:  # Flask labels every answer so, unless told not to.
            first = next(self._chunks, b"")
            self._chunks = itertools.chain([first], self._chunks)
            if data := _DATA.match(first):
                self.is_stream, self.is_page = bool(data["stream"]), False

    def body(self) -> Any:
        """The JSON value, or the text if it is not JSON. A web page is never passed on."""
        if self.is_page:
            return None
        self._heard([text := b"".join(self._chunks).decode("utf-8-sig", "replace")])
        return _parse(text)

    def batches(self) -> Iterator[tuple[Sequence[str], list[Any]]]:
        """The events that arrived together: their ids, and their data as `body` would give it."""
        for events, is_ended in server_events(self._chunks):
            self._event_bytes = 0
            ids, names, texts = zip(*events, strict=True)
            self._heard(texts)
            if is_ended and "error" not in names and (frames := _all_json(texts)):
                yield ids, frames
                continue
            for id, name, text in events:
                if frames := self._frames_in(name, text, is_ended):
                    yield [id] * len(frames), frames

    def _frames_in(self, name: str, text: str, is_ended: bool) -> list[Any]:
        frames = [_parse(text)] if text else []
        if text.startswith("{") and type(frames[0]) is str:
            frames = list(map(_parse, text.split("\n")))  # Events with no blank lines between.
        # A last event counts without its blank line, unless it was cut short.
        if not is_ended and not (frames and (isinstance(frames[-1], dict) or frames[-1] == DONE)):
            self.is_torn, frames = True, frames[:-1]
        return list(map(_as_error, frames)) if name == "error" else frames

    def drain(self) -> None:
        """Read to the end after the closing event, so that the connection can be reused."""
        self._context.may_wait_for_frame = False
        with watchdog.watching(_DRAIN_S, self._hang_up), contextlib.suppress(httpx.HTTPError):
            for _ in self._chunks:
                pass

    def _metered(self, response: httpx.Response, context: RunContext) -> Iterator[bytes]:
        # One layer of these grows a chunk a thousandfold at most. Others have no bound.
        if (encoding := self.headers.get("content-encoding", "").lower()) not in _ENCODINGS:
            raise RunFailed(
                f"The answer is compressed as {encoding[:40]!r}, though only gzip was asked for. "
                "Have the server, or the proxy before it, honour Accept-Encoding."
            )
        is_chunked = "transfer-encoding" in self.headers
        reads_all = not is_chunked or wrap_body_reader(response, ChunkJoiner)
        for chunk in response.iter_bytes():
            self._event_bytes += len(chunk)
            if self._event_bytes > limits.EVENT_BYTES:
                raise limits.event_too_large()
            context.room -= len(chunk) + self.is_stream * chunk.count(b"\n") * _LINE_BYTES
            if context.room < 0:
                raise limits.turn_too_large()
            yield chunk
            if reads_all:
                let_gather(context, response, len(chunk))


def _parse(text: str) -> Any:
    try:
        try:
            return _decode(text)
        except msgspec.DecodeError:  # It is the faster, but refuses NaN and half an emoji.
            return json.loads(text)
    except ValueError:
        return text.strip()
    except RecursionError:
        raise limits.too_deep() from None


def _all_json(texts: Sequence[str]) -> list[Any] | None:
    try:
        return [DONE if text == DONE else _decode(text) for text in texts]
    except (msgspec.DecodeError, RecursionError):
        return None


def _as_error(frame: Any) -> Any:
    """The data of an event that is named "error". Readers see only the data, so it must say so."""
    says_so = dig(frame, "type") == "error" or dig(frame, "error")
    return frame if says_so else {"error": frame or "no reason given"}
