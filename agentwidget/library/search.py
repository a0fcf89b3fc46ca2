"""What a search looks at in a turn, and what it shows of a match."""

from __future__ import annotations

import re

from ..conversation.parts import as_text
from ..conversation.secrets import unmarked
from ..conversation.state import TurnState
from ..render.truncate import encodable

_MOST_WORDS = 20
_CALL_CHARS = 10_000
_BEFORE, _AFTER = 40, 120


def words_of(search: str) -> list[str]:
    return encodable(search).casefold().split()[:_MOST_WORDS]


def searchable(turn: TurnState) -> str:
    """Its prompt, answer and file names, and the beginning of each call and result."""
    texts = [turn.prompt, turn.text, *(f.name for f in (*turn.attachments, *turn.artifacts))]
    for call in turn.calls.values():
        values = (call.arguments, call.output) if call.returned else (call.arguments,)
        texts += [call.name, *(as_text(value)[:_CALL_CHARS] for value in values)]
    return unmarked("\n".join(filter(None, texts)))


def has_words(text: str, words: list[str]) -> bool:
    folded = text.casefold()
    return all(word in folded for word in words)


def excerpt(text: str, words: list[str]) -> str:
    """The text around the first of the words that it has, on one line."""
    found = re.search("|".join(map(re.escape, words)), text, re.IGNORECASE)
    start = max(0, found.start() - _BEFORE) if found else 0
    shown = " ".join(text[start : start + _BEFORE + _AFTER].split())
    return f"…{shown}" if start else shown
