"""`[^label]` and its note. A note is drawn where it stands."""

from __future__ import annotations

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline

from .patterns import LIKELY_MARK, MARK, NOTE

_NUMBER = re.compile("[0-9]{1,4}")


def footnotes(md: MarkdownIt) -> None:
    md.block.ruler.before("reference", "note", _note, {"alt": ["paragraph"]})
    md.inline.ruler.before("link", "mark", _mark)
    md.core.ruler.push("number", _number)


def _note(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """The indented lines after a note are part of it, as those of a list's item are."""
    match = NOTE.match(state.src, state.bMarks[line] + state.tShift[line])
    if not match or silent:
        return match is not None
    state.env.setdefault("notes", set()).add(match[1])
    state.push("note_open", "div", 1).attrSet("class", "footnote")
    state.push("mark", "", 0).content = match[1]
    before = state.bMarks[line], state.tShift[line], state.sCount[line], state.blkIndent
    state.bMarks[line], state.tShift[line] = match.end(), 0
    state.sCount[line] = state.blkIndent = state.blkIndent + 2
    state.md.block.tokenize(state, line, end)
    state.bMarks[line], state.tShift[line], state.sCount[line], state.blkIndent = before
    state.push("note_close", "div", -1)
    return True


def _mark(state: StateInline, silent: bool) -> bool:
    if silent or not (match := MARK.match(state.src, state.pos, state.posMax)):
        return False
    # Without a note it may be a character class, as in [^a-z]. A text that was cut has no notes.
    is_expected = state.env.get("is_cut") and LIKELY_MARK.match(state.src, state.pos)
    is_link = state.src.startswith("(", match.end())
    is_defined = match[1] in state.env.get("notes", ())
    if not (is_defined or (not is_link and (is_expected or _NUMBER.fullmatch(match[1])))):
        return False
    state.push("mark", "", 0).content = match[1]
    state.pos = match.end()
    return True


def _number(state: StateCore) -> None:
    """In the order of appearance. A label that is a number keeps it, unless another has it."""
    numbers: dict[str, int] = {}
    taken: set[int] = set()
    highest = 0
    for token in (token for block in state.tokens for token in block.children or [block]):
        if token.type == "mark":
            label = token.content
            is_own = _NUMBER.fullmatch(label) and int(label) not in taken
            number = numbers.setdefault(label, int(label) if is_own else highest + 1)
            taken.add(number)
            highest = max(highest, number)
            token.content = str(number)
