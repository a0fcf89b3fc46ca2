"""Where two answers differ, word by word."""

from __future__ import annotations

import re

from msgspec import Struct

from ..render.truncate import encodable
from .alignment import common_blocks, common_length

_LONGEST = 100_000
_CONTEXT = 200
# A word has the space before it, so that a change of space alone is marked too. Chinese and
# Japanese have none, so each character counts as a word.
_WORD = re.compile(r"\s*(?:[^\W\u3040-\u9fff]+|\S)|\s+")
_INNER_SPACE = re.compile(r"(?<=\S)[ \t]+")


class AnswerDifference(Struct):
    """An answer against the first agent's, word by word."""

    same: bool
    cut: bool
    pieces: list[list[str]]
    """Each is "same", "removed" or "added", and then the words."""


def answer_difference(old: str, new: str) -> AnswerDifference:
    """The words that were removed and added. Every character counts, white space too."""
    is_same, is_cut = old == new, max(len(old), len(new)) > _LONGEST
    start = max(0, common_length(old, new) - _CONTEXT) if is_cut and not is_same else 0
    a, b = (_WORD.findall(encodable(text[start : start + _LONGEST])) for text in (old, new))
    pieces, a_at, b_at = [], 0, 0
    for i, j, size in common_blocks(a, b):
        stretches = (("removed", a[a_at:i]), ("added", b[b_at:j]), ("same", b[j : j + size]))
        pieces += [[kind, "".join(words)] for kind, words in stretches if words]
        a_at, b_at = i + size, j + size
    return AnswerDifference(is_same, is_cut, pieces)


def as_read(text: str) -> str:
    """The text without the space that no reader sees. Line breaks and indentation stay."""
    lines = (_INNER_SPACE.sub(" ", line.rstrip()) for line in text.split("\n"))
    return "\n".join(lines).strip("\n")
