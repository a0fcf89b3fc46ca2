"""Markup that is nested beyond reason is text. The parser would be slow on it, or drop it."""

from __future__ import annotations

import re
from collections import deque
from weakref import WeakKeyDictionary

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph
from markdown_it.rules_inline import StateInline

from .patterns import BRACKET

_DEEPEST_BLOCK = 40
_DEEPEST_BRACKET = 4
_FEW_BRACKETS = 50
_OPENER = re.compile(r"!?\[")
_starts_in: WeakKeyDictionary[StateInline, set[int] | None] = WeakKeyDictionary()


def limits(md: MarkdownIt) -> None:
    md.block.ruler.before("table", "deep", _deep_block)
    md.inline.ruler.after("text", "stray", _stray_brackets)


def _deep_block(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    return state.level >= _DEEPEST_BLOCK and paragraph(state, line, end, silent)


def _link_starts(text: str) -> set[int]:
    """The places of the brackets that may begin a link: those that close, and hold few levels."""
    starts = set()
    opened: deque[int] = deque(maxlen=_DEEPEST_BRACKET)
    for found in BRACKET.finditer(text):
        if found[0] == "[":
            opened.append(found.start())
        elif found[0] == "]" and opened:
            starts.add(opened.pop())
    return starts


def _stray_brackets(state: StateInline, silent: bool) -> bool:
    src, start = state.src, state.pos
    if src[start] not in "![":
        return False
    if state not in _starts_in:
        _starts_in[state] = _link_starts(src) if src.count("[") >= _FEW_BRACKETS else None
    starts = _starts_in[state]
    while starts is not None and (opener := _OPENER.match(src, state.pos, state.posMax)):
        if opener.end() - 1 in starts:
            break
        state.pos += 1
        if silent:  # A link's label is measured one bracket at a time.
            return True
    if state.pos > start:
        state.push("text", "", 0).content = src[start : state.pos]
    return state.pos > start
