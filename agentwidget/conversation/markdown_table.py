"""Reads the Markdown table in a tool's result."""

from __future__ import annotations

import re
from typing import NamedTuple

_RULE = re.compile(r"\|?\s*:?-+:?\s*(?:\|\s*:?-+:?\s*)*\|?")
_BAR = re.compile(r"(?<!\\)\|")


class MarkdownTable(NamedTuple):
    """A table's cells as they were written, and the text on either side of it."""

    before: str
    columns: list[str]
    rows: list[list[str]]
    after: str


def markdown_table(text: str) -> MarkdownTable | None:
    """The first one. None unless each of its rows has a cell for each column."""
    if "|" not in text:
        return None
    lines = [line.strip() for line in text.split("\n")]
    rules = (at for at, line in enumerate(lines) if at and "|" in line and _is_rule(line))
    if (rule := next(rules, None)) is None:
        return None
    end = next((at for at in range(rule, len(lines)) if "|" not in lines[at]), len(lines))
    columns, *rows = map(_cells, lines[rule - 1 : end])
    if any(len(row) != len(columns) for row in rows):
        return None
    before, after = ("\n".join(side).strip() for side in (lines[: rule - 1], lines[end:]))
    return MarkdownTable(before, columns, rows[1:], after)


def _is_rule(line: str) -> bool:
    return _RULE.fullmatch(" ".join(line.split())) is not None


def _cells(line: str) -> list[str]:
    cells = _BAR.split(line) if "\\|" in line else line.split("|")
    inner = cells[not cells[0] : len(cells) - (not cells[-1])]
    return [cell.strip().replace("\\|", "|") for cell in inner]
