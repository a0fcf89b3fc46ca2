"""Reads a stream's frames. Nearly all of them repeat the one before, with another text."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from ...conversation import events as ev

Path = tuple[Any, ...]
"""The keys and indexes that lead to a value within a frame."""

_KEPT_APART = 64
"""How many of a message's deltas are never joined. The first ones show whether ids are stable."""


class Pattern:
    """A frame that gave one delta and nothing else, as a means to recognise more of its kind.

    Attributes:
        id: That delta's.
        field: The name of the field that held its text.
        matches: How many frames like it have been read one by one.
    """

    def __init__(self, frame: Any, path: Path, varying: Iterable[str], id: str | None) -> None:
        self.id, self.field, self.matches = id, path[-1], 0
        self._path, self._varying = path, [name for name in varying if name in frame]
        self._frame = self._holder = copy.copy(frame)
        for key in path[:-1]:
            self._holder[key] = inner = copy.copy(self._holder[key])
            self._holder = inner

    def text_in(self, frame: Any) -> str:
        """The frame's text, if only that and the varying fields differ. Otherwise it is empty."""
        try:
            text = frame
            for key in self._path:
                text = text[key]
            for name in self._varying:
                if (value := frame[name]) is not None:
                    self._frame[name] = value
        except (LookupError, TypeError):
            return ""
        self._holder[self.field] = text
        return text if type(text) is str and frame == self._frame else ""


class FrameReader(ABC):
    """A reader of frames, which applies a format's rules only to those that say something new."""

    varying: ClassVar[tuple[str, ...]] = ()
    """The fields that may change from delta to delta, such as a sequence number."""

    _pattern: Pattern | None = None

    def frames(self, frames: Iterable[Any]) -> Iterator[ev.Output]:
        """Frames that arrived together. Well into a message, their deltas are joined into one."""
        texts: list[str] = []
        pattern, last = self._pattern, None
        for frame in frames:
            if pattern and (text := pattern.text_in(frame)):
                if pattern.matches < _KEPT_APART:
                    pattern.matches += 1
                    yield from self._continue(pattern, text, frame)
                else:
                    texts.append(text)
                    last = frame
                continue
            if pattern and texts:
                yield from self._continue(pattern, "".join(texts), last)
                texts.clear()
            events = list(self._read(frame))
            pattern = self._pattern = self._pattern_of(frame, events)
            yield from events
        if pattern and texts:
            yield from self._continue(pattern, "".join(texts), last)

    def frame(self, frame: Any) -> Iterator[ev.Output]:
        return self.frames((frame,))

    @abstractmethod
    def _read(self, frame: Any) -> Iterable[ev.Output]:
        """One frame, by all of the format's rules."""

    @abstractmethod
    def _text_path(self, frame: Any) -> Path | None:
        """Where a frame that gave one delta has its text, unless it holds more than that."""

    @abstractmethod
    def _continue(self, pattern: Pattern, text: str, frame: Any) -> Iterable[ev.Output]:
        """More of the pattern's text. `frame` is the latest that brought any of it."""

    def _pattern_of(self, frame: Any, events: list[ev.Output]) -> Pattern | None:
        match events:
            case [ev.TextDelta() | ev.ReasoningDelta() as delta] if path := self._text_path(frame):
                return Pattern(frame, path, self.varying, delta.id)
        return None
