"""Where models write what CommonMark would garble."""

from __future__ import annotations

import re
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from .patterns import CELL_BREAK, CELL_END

CELL_OPENINGS = ("th_open", "td_open")


def leniency(md: MarkdownIt) -> None:
    md.block.ruler.before("table", "nest", _nest_under_number)
    md.core.ruler.before("inline", "cells", _keep_cells)
    md.core.ruler.before("inline", "breaks", _break_cells)
    md.core.ruler.before("inline", "tasks", _mark_tasks)


def _cells_of(row: str) -> list[str]:
    """Pipes in code or math are text."""
    ends = [end.start() for end in CELL_END.finditer(row) if end[0] == "|"]
    return [row[start + 1 : end] for start, end in pairwise([-1, *ends, len(row)])]


def _keep_cells(state: StateCore) -> None:
    """A table drops surplus cells. Here they join the last one."""
    lines, tokens = state.src.split("\n"), state.tokens
    for at, token in enumerate(tokens):
        if token.type != "tr_open" or not token.map:
            continue
        row = re.sub(r"(?<!\\)\|[ \t]*$", "", re.sub(r"^[ \t>]*\|?", "", lines[token.map[0]]))
        count = 0
        while tokens[at + 1 + 3 * count].type == "td_open":
            count += 1
        if len(re.split(r"(?<!\\)\|", row)) > count:
            texts = _cells_of(row)
            for column in range(count):
                own = texts[column : column + 1 if column + 1 < count else None]
                tokens[at + 2 + 3 * column].content = "|".join(own).replace("\\|", "|").strip()


def _break_cells(state: StateCore) -> None:
    """`<br>` is the only way to write a line break in a cell."""
    for opening, token in pairwise(state.tokens):
        if opening.type in CELL_OPENINGS:
            token.content = CELL_BREAK.sub(lambda found: found[1] or "\n", token.content)


def _nest_under_number(state: StateBlock, line: int, end: int, _silent: bool) -> bool:
    """Two spaces put a line under `1.`, where CommonMark wants three."""
    if not state.tokens or state.tokens[-1].type != "list_item_open":
        return False
    start = state.bMarks[line] + state.tShift[line]
    if not (marker := re.search("[0-9]+[.)] +$", state.src[state.bMarks[line] : start])):
        return False
    for later in range(line + 1, end):
        if not state.isEmpty(later) and state.sCount[later] < state.blkIndent:
            if state.sCount[later] >= marker.start() + 2 and state.sCount[line] == state.blkIndent:
                state.blkIndent = state.sCount[line] = state.sCount[later]
                state.bMarks[line], state.tShift[line] = start, 0
            break
    return False


def _mark_tasks(state: StateCore) -> None:
    for item, token in zip(state.tokens, state.tokens[2:], strict=False):
        box = item.type == "list_item_open" and re.match(r"\[([ xX])\] ", token.content)
        if box and token.type == "inline":
            item.attrSet("class", "task")
            token.children = [Token("task", "", 0, meta={"is_checked": box[1] != " "})]
            token.content = token.content[4:]
