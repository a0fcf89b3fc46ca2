"""What the readers of the two formats share."""

from __future__ import annotations

import re
import uuid
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Set
from typing import Any

from ...conversation import events as ev
from ...conversation.errors import RunFailed
from ...conversation.logins import login_in
from ...transport.failures import error_text, run_failure
from ...transport.json_access import has_content, items, text_at
from .call_matcher import CallMatcher
from .common_fields import error_in, metadata_events
from .content import citation
from .echo import Echo
from .endings import cut_off
from .frame_reader import FrameReader
from .reasoning_splitter import ReasoningSplitter

_ORDINARY_END = re.compile(r"stop|eos|end|tool|function|complete", re.IGNORECASE)


class Reader(FrameReader):
    """A reader, which turns one run's frames, or its whole answer, into events.

    Attributes:
        failure: The first error that the agent reported. Reading goes on, as a trace may follow.
        is_closed: Whether the stream could properly end here: its closing event has come, and
            nothing has begun since.
    """

    def __init__(self) -> None:
        self.failure: RunFailed | None = None
        self.is_closed = False
        self._splitter = ReasoningSplitter()
        self._calls = CallMatcher(f"call_{uuid.uuid4().hex[:12]}")
        self._last_seen: dict[str, Any] = {}

    @abstractmethod
    def answer(self, body: dict[str, Any]) -> Iterable[ev.Output]:
        """A whole answer."""

    @abstractmethod
    def is_answer(self, body: Any) -> bool:
        """Whether the body is a whole answer in this format."""

    @abstractmethod
    def flush(self) -> Iterator[ev.Output]:
        """Release whatever was waiting for more."""

    @abstractmethod
    def echo(self) -> Echo:
        """What the provider needs back of the answer that has been read."""

    def _odd_frame(self, frame: Any) -> Iterator[ev.Output]:
        """A frame that is no object. Gemini wraps its errors in a list."""
        listed = frame if isinstance(frame, list) else ()
        if not any(isinstance(item, dict) and self._note_error(item) for item in listed):
            yield ev.Unknown(frame)

    def _note_error(self, fields: dict[str, Any]) -> bool:
        if error := error_in(fields):
            if not self.failure and login_in(error):
                self._calls.blame(error_text(error))
            self.failure = self.failure or run_failure(error)
        return bool(error)

    def _note_stop_reason(self, reason: str) -> bool:
        """False if the reason is not one that is known."""
        failure = cut_off(reason)
        self.failure = self.failure or failure
        return bool(failure or _ORDINARY_END.match(reason))

    def _envelope(self, fields: dict[str, Any], known: Set[str]) -> list[ev.Output]:
        """What a frame or an answer carries beside the message: metadata, sources and the rest."""
        events = metadata_events(fields)
        if sources := "citations" in fields and items(fields, "citations"):
            known = {*known, "citations"}
            if self._is_new("citations", sources):
                found = {text_at(each, "url"): each for each in items(fields, "search_results")}
                events += [citation(found.get(s, s) if isinstance(s, str) else s) for s in sources]
        return events + self._leftovers(fields, known)

    def _leftovers(self, fields: dict[str, Any], known: Set[str]) -> list[ev.Output]:
        """The fields that have content but no meaning here."""
        if fields.keys() <= known:
            return []
        left = {
            n: value for n, value in fields.items() if n not in known and self._is_new(n, value)
        }
        return [ev.Unknown(left)] if left else []

    def _is_new(self, name: str, value: Any) -> bool:
        """Servers repeat a list or an object on every chunk. A repeated text may be a delta."""
        if not has_content(value):
            return False
        is_repeat = not isinstance(value, str) and self._last_seen.get(name) == value
        self._last_seen[name] = value
        return not is_repeat
