"""Reads a response as JSON or as server-sent events, within the limits."""

from __future__ import annotations

import codecs
import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import httpx
import msgspec
from httpx_sse import EventSource

from ..conversation import limits
from .shapes import dig
from .watchdog import Watchdog

DONE = "[DONE]"
_impatience = Watchdog(0.15)
_decode = msgspec.json.Decoder().decode


class _EventStream(httpx.Response):
    """The metered bytes as httpx-sse takes them. Events are UTF-8 whatever the headers say."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        super().__init__(200, headers={"content-type": "text/event-stream"}, content=chunks)
        self._metered = chunks

    def iter_text(self, chunk_size: int | None = None) -> Iterator[str]:
        # The inherited one passes each chunk through three layers that have nothing to do here.
        return codecs.iterdecode(self._metered, "utf-8-sig", "replace")


class Reply:
    def __init__(
        self,
        response: httpx.Response,
        secrets: Sequence[str],
        hang_up: Callable[[], None],
        heard: Callable[[str], None],
    ) -> None:
        self._heard = heard
        self.status = response.status_code
        self.headers = response.headers
        self._media_type = response.headers.get("content-type", "").lower()
        self._secrets = secrets
        self._hang_up = hang_up
        self._chunks = self._metered(response.iter_bytes())
        self._event_bytes = 0

    @property
    def is_stream(self) -> bool:
        return "text/event-stream" in self._media_type

    @property
    def is_page(self) -> bool:
        return "html" in self._media_type

    def body(self) -> Any:
        """The JSON value, or the text if it is not JSON. A web page is never passed on."""
        if self.is_page:
            return None
        return self._parse(b"".join(self._chunks).decode("utf-8-sig", "replace"))

    def frames(self) -> Iterator[tuple[str, Any]]:
        """Each event's id, and its data in the form that `body` gives."""
        for event in EventSource(_EventStream(self._chunks)).iter_sse():
            self._event_bytes = 0
            if data := event.data:  # A comment line comes through as an empty event.
                frame = self._parse(data)
                if event.event == "error" and not (dig(frame, "type") or dig(frame, "error")):
                    frame = {"error": frame or "no reason given"}  # Readers see only the data.
                yield event.id, frame

    def drain(self) -> None:
        """Read to the end after the closing event, so that the connection can be reused."""
        with _impatience.watching(self._hang_up), contextlib.suppress(httpx.HTTPError):
            for _ in self._chunks:
                pass

    def _metered(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._event_bytes += len(chunk)
            if self._event_bytes > limits.EVENT_BYTES:
                raise limits.event_too_large()
            yield chunk

    def _parse(self, text: str) -> Any:
        for secret in self._secrets:  # Servers echo request headers in errors.
            text = text.replace(secret, "[hidden]")
        self._heard(text)
        try:
            try:
                return _decode(text)
            except msgspec.DecodeError:  # It is the faster, but refuses NaN and half an emoji.
                return json.loads(text)
        except ValueError:
            return text.strip()
        except RecursionError:
            raise limits.too_deep() from None
