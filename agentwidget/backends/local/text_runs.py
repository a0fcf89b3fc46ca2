"""Joins the pieces of one text that an agent in the kernel gives faster than they are taken."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import Any

from ...conversation.events import ReasoningDelta, TextDelta

_KEPT_APART = 64
"""How many pieces of a text are never joined. The first ones show whether its id is stable."""


class TextRuns:
    """One run's joiner of strings, and of deltas with one id."""

    def __init__(self) -> None:
        self._text: object = None
        self._count = 0

    def joined(self, pieces: Iterable[Any]) -> Iterator[Any]:
        """The pieces, which came together."""
        for text, group in groupby(pieces, _text_of):
            if text != self._text:
                self._text, self._count = text, 0
            for piece in islice(group, _KEPT_APART - self._count) if text else group:
                self._count += 1
                yield piece
            if not (text and (rest := list(group))):
                continue
            kind, id = text
            yield "".join(rest) if kind is str else kind("".join([d.text for d in rest]), id)


def _text_of(piece: Any) -> tuple[Any, str | None] | None:
    if (kind := type(piece)) is str:
        return kind, None
    return (kind, piece.id) if kind is TextDelta or kind is ReasoningDelta else None
