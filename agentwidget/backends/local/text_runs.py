"""Joins the pieces of one text that an agent in the kernel gives faster than they are taken."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice
from typing import Any

from ...conversation.events import ReasoningDelta, TextDelta

_APART_IN_RUN = 64
"""How many pieces of a run are never joined, so that a short one is logged as it was given."""
_APART_IN_TEXT = 8
"""And of each text. The first ones show whether its id is stable."""
_HOLD_S = 0.001


class TextRuns:
    """One run's joiner of strings, and of deltas with one id."""

    def __init__(self) -> None:
        self._text: object = None
        self._apart = _APART_IN_RUN

    def joined(self, pieces: Iterable[Any]) -> Iterator[Any]:
        """The pieces, which came together."""
        for text, group in groupby(pieces, _text_of):
            if text != self._text:
                self._text, self._apart = text, max(self._apart, _APART_IN_TEXT)
            for piece in islice(group, self._apart) if text else group:
                self._apart -= 1
                yield piece
            if text and (rest := list(group)):
                kind, id = text
                yield "".join(rest) if kind is str else kind("".join([d.text for d in rest]), id)


class TextBuffer:
    """A joiner on the event loop, for deltas that cost much to `read`.

    It holds only those that follow another at once, so a slow model's are read as they come.
    """

    def __init__(self, read: Callable[[str, Any], None]) -> None:
        self._read = read
        self._id: object = None
        self._held: list[str] = []
        self._apart, self._due = _APART_IN_RUN, 0.0

    def add(self, text: str, id: object) -> None:
        if id != self._id:
            self.flush()
            self._id, self._apart = id, max(self._apart, _APART_IN_TEXT)
        self._held.append(text)
        self._apart -= 1
        if (now := time.perf_counter()) > self._due or self._apart >= 0:
            self._due = now + _HOLD_S
            self.flush()
        elif len(self._held) == 1:
            asyncio.get_running_loop().call_later(_HOLD_S, self.flush)

    def flush(self) -> None:
        if self._held:
            text, self._held = "".join(self._held), []
            self._read(text, self._id)


def _text_of(piece: Any) -> tuple[Any, str | None] | None:
    if (kind := type(piece)) is str:
        return kind, None
    return (kind, piece.id) if kind is TextDelta or kind is ReasoningDelta else None
