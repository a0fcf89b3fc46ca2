"""Closes what a text that was cut has half written, so that it looks as it did in the stream."""

from __future__ import annotations

import re
from itertools import takewhile

from markdown_it.rules_core import StateCore

from .math_rules import formula_at
from .patterns import HALF_FORMULA, HALF_MARKUP, MARKUP, OPENS_AFTER

_CLOSERS = {"\\[": "\\]", "\\(": "\\)"}
_REACH_CHARS = 10_000


def mend_end(state: StateCore) -> None:
    if not state.env.get("is_cut") or state.src.endswith("\n\n"):
        return
    backwards = reversed(state.tokens)
    last_block = takewhile(lambda token: token.level > 0 or token.nesting < 0, backwards)
    leaves = (token for token in last_block if token.nesting == 0)
    last = next((token for token in leaves if token.type != "inline" or token.content), None)
    if last is None or last.type != "inline":
        return
    text = last.content
    start = text.rfind("\n") + 1 if len(text) > _REACH_CHARS else 0
    if len(text) - start <= 2 * _REACH_CHARS:
        last.content = text[:start] + _closed(HALF_MARKUP.sub(r"\1", text[start:], count=1))


def _whole_formula(half: re.Match[str]) -> str:
    opener = "".join(half.groups(""))
    tex = half[0][len(opener) :].rstrip("\\$ \n")
    padding = tex[0] if tex.startswith((" ", "\n")) else ""
    return tex and opener + tex + padding + _CLOSERS.get(opener, opener)


def _closed(text: str) -> str:
    opened, kept, at = "", text, 0
    while found := MARKUP.search(text, at):
        dollar, ticks, open_code, run = found.groups()
        start, at = found.span()
        if dollar and (formula := formula_at(text, start)):
            at = formula.end()
        elif dollar and (half := HALF_FORMULA.match(text, start)):
            kept = text[:start] + _whole_formula(half)
            break
        elif open_code is not None:
            return f"{text.rstrip()}{ticks}{opened}"
        elif run:
            before, after = text[start - 1 : start] or " ", text[at : at + 1] or " "
            is_in_word = run[0] == "_" and re.match(r"\w", after, re.ASCII)
            if opened.startswith(run) and not before.isspace() and not is_in_word:
                opened = opened[len(run) :]
            elif OPENS_AFTER.match(before) and not after.isspace():
                opened = run + opened
            elif opened and at == len(text):
                kept = text[:start]
    return kept.rstrip() + opened
