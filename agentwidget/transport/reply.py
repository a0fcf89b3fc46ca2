"""Reads a response as JSON or as server-sent events, within the limits."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import httpx
import msgspec

from ..conversation import limits
from .json_access import dig
from .secret_names import HIDDEN
from .sse import server_events
from .watchdog import Watchdog

DONE = "[DONE]"
_impatience = Watchdog(0.15)
_decode = msgspec.json.Decoder().decode


class Reply:
    """An HTTP response whose body is still to be read."""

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
        self.is_torn = False
        """Whether the body ended in the middle of an event."""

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
        for id, name, lines, is_ended in server_events(self._chunks):
            self._event_bytes = 0
            text = "\n".join(lines)
            frames = [self._parse(text)] if text else []
            if len(lines) > 1 and type(frames[0]) is str and lines[0].startswith("{"):
                frames = list(map(self._parse, lines))  # Events with no blank lines between.
            # A last event counts without its blank line, unless it was cut short.
            if not is_ended and not (
                frames and (isinstance(frames[-1], dict) or frames[-1] == DONE)
            ):
                self.is_torn, frames = True, frames[:-1]
            for frame in frames:
                if name == "error" and not (dig(frame, "type") == name or dig(frame, "error")):
                    frame = {"error": frame or "no reason given"}  # Readers see only the data.
                yield id, frame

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
            text = text.replace(secret, HIDDEN)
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
