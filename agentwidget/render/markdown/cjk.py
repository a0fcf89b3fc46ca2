"""Emphasis beside Chinese, Japanese and Korean text, as the page's markdown-it-cjk-friendly has it.

Such text has no spaces, which CommonMark wants between punctuation's `**` and a word.
"""

from __future__ import annotations

import re
import unicodedata
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.parser_inline import ParserInline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

_EMOJI = re.compile("[\u231a\u231b\u23e9-\u2b55\U0001f300-\U0001faff]")


def cjk_friendly(md: MarkdownIt) -> None:
    """It replaces the inline parser, so it comes before any other plug-in."""
    md.inline = _Parser()


def _is_cjk(char: str) -> bool:
    return unicodedata.east_asian_width(char) in ("W", "F", "H") and not _EMOJI.match(char)


class _State(StateInline):
    """Lets `*` open and close emphasis wherever it touches such a character and no space."""

    def scanDelims(self, start: int, canSplitWord: bool) -> Any:
        run = super().scanDelims(start, canSplitWord)
        end = start + run.length
        beside = [
            self.src[start - 1] if start else " ",
            self.src[end] if end < self.posMax else " ",
        ]
        if canSplitWord and not any(map(str.isspace, beside)) and any(map(_is_cjk, beside)):
            return run._replace(can_open=True, can_close=True)
        return run


class _Parser(ParserInline):
    """An inline parser with that state, which markdown-it-py has no option for."""

    def parse(self, src: str, md: MarkdownIt, env: Any, tokens: list[Token]) -> list[Token]:
        state = _State(src, md, env, tokens)
        self.tokenize(state)
        for rule in self.ruler2.getRules(""):
            rule(state)
        return state.tokens
