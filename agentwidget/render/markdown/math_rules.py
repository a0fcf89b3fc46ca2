"""Finds formulas, and leaves prices alone."""

from __future__ import annotations

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline

from .patterns import FORMULAS, HALF_FORMULA, NOT_TEX, SURELY_TEX

_DISPLAY_OPENER = re.compile(r"\$\$|\\\[")


def math(md: MarkdownIt) -> None:
    md.block.ruler.before("lheading", "math", _hold_together, {"alt": ["paragraph"]})
    md.inline.ruler.before("escape", "math", _formula)
    md.core.ruler.push("math", _drop_breaks)


def formula_at(text: str, at: int) -> re.Match[str] | None:
    """The whole formula and its TeX, if one begins here."""
    for pattern in FORMULAS:
        match = pattern.match(text, at)
        if (
            match
            and match[1].strip()
            and (SURELY_TEX.search(match[0]) or not NOT_TEX.match(match[0]))
        ):
            return match
    return None


def _formula(state: StateInline, silent: bool) -> bool:
    match = state.src[state.pos] in "$\\" and formula_at(state.src, state.pos)
    if not match or match.end() > state.posMax:
        return False
    if not silent:
        token = state.push("math", "", 0)
        token.content, token.markup = match[1].strip(), match[0]
        token.block = bool(_DISPLAY_OPENER.match(match[0]))
    state.pos = match.end()
    return True


def _hold_together(state: StateBlock, line: int, end: int, _silent: bool) -> bool:
    """Counts a formula's later lines as indented, so that they go on with its paragraph."""
    reach, last = 0, line
    while line <= last:
        for opener in _DISPLAY_OPENER.finditer(state.src, state.bMarks[line], state.eMarks[line]):
            if opener.start() < reach:
                continue
            match = formula_at(state.src, opener.start())
            if not match and state.env.get("is_cut"):
                match = HALF_FORMULA.match(state.src, opener.start())
            reach = match.end() if match else opener.start()
            while last + 1 < end and state.bMarks[last + 1] < reach:
                last += 1
                state.sCount[last] = state.blkIndent + 4
        line += 1
    return False


def _drop_breaks(state: StateCore) -> None:
    """A displayed formula has a line to itself without them."""
    for token in state.tokens:
        if children := token.children:
            displayed = {at for at, child in enumerate(children) if child.block}
            token.children = [
                child
                for at, child in enumerate(children)
                if child.type != "softbreak" or displayed.isdisjoint((at - 1, at + 1))
            ]
