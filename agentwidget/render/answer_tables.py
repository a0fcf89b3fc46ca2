"""Finds the Markdown tables in an answer, as the page and the export draw them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..conversation.table import Table

if TYPE_CHECKING:
    from markdown_it.token import Token


def tables_in(text: str) -> list[Table]:
    """Their cells hold the words that are shown, without emphasis or the addresses of links."""
    from .markdown.parser import parse

    tables: list[list[list[str]]] = []
    is_in_cell = False
    for token in parse(text) if "|" in text else ():
        if token.type == "table_open":
            tables.append([])
        elif token.type == "tr_open":
            tables[-1].append([])
        elif is_in_cell:
            tables[-1][-1].append("".join(map(_words, token.children or ())).strip())
        is_in_cell = token.type in ("th_open", "td_open")
    return [Table(rows[0], rows[1:]) for rows in tables]


def _words(token: Token) -> str:
    if token.type == "mark":  # A footnote's number would join the value before it.
        return ""
    return "\n" if token.type.endswith("break") else token.content
