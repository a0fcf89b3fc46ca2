"""What a block's text says of its layout: its direction, and how narrow a cell may become."""

from __future__ import annotations

from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from .leniency import CELL_OPENINGS
from .patterns import LEFT_TO_RIGHT, RIGHT_TO_LEFT, WIDE

_SHORT_CELL = 16


def layout(md: MarkdownIt) -> None:
    md.core.ruler.push("directions", _set_directions)
    md.core.ruler.push("sizes", _mark_long_cells)


def is_long(cell: str, short: int = _SHORT_CELL) -> bool:
    """Whether a cell may take several lines."""
    return len(cell) + len(WIDE.findall(cell)) > short


def _words_in(inline: Token) -> tuple[int, int]:
    """How many run right to left, and how many left to right. Code and URLs have none."""
    text = " ".join(
        token.content
        for before, token in pairwise([inline, *(inline.children or ())])
        if token.type == "text" and (before.info, before.nesting) != ("auto", 1)
    )
    return len(RIGHT_TO_LEFT.findall(text)), len(LEFT_TO_RIGHT.findall(text))


def _set_directions(state: StateCore) -> None:
    """Each block runs the way that most of its words do, whichever comes first."""
    if not RIGHT_TO_LEFT.search(state.src):
        return
    opened: list[tuple[Token, int, int]] = []
    rtl = ltr = 0
    for token in state.tokens:
        if token.nesting == 1:
            opened.append((token, rtl, ltr))
        elif token.nesting == -1:
            block, rtl_before, ltr_before = opened.pop()
            if (rtl, ltr) != (rtl_before, ltr_before) and block.tag not in ("thead", "tbody", "tr"):
                block.attrSet("dir", "rtl" if rtl - rtl_before >= ltr - ltr_before else "ltr")
        else:
            more_rtl, more_ltr = _words_in(token)
            rtl, ltr = rtl + more_rtl, ltr + more_ltr


def _mark_long_cells(state: StateCore) -> None:
    for opening, token in pairwise(state.tokens):
        is_cell = opening.type in CELL_OPENINGS
        if is_cell and is_long("".join(child.content for child in token.children or ())):
            opening.attrSet("class", "long")
