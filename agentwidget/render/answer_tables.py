"""Finds the Markdown tables in an answer, as the page and the export draw them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..conversation.table import Table
from .answer_html import renderer

if TYPE_CHECKING:
    from markdown_it.token import Token


def tables_in(text: str) -> list[Table]:
    """Their cells hold the words that are shown, without emphasis or the addresses of links."""
    tables: list[list[list[str]]] = []
    is_in_cell = False
    for token in renderer().parse(text) if "|" in text else ():
        if token.type == "table_open":
            tables.append([])
        elif token.type == "tr_open":
            tables[-1].append([])
        elif is_in_cell:
            tables[-1][-1].append("".join(map(_words, token.children or ())).strip())
        is_in_cell = token.type in ("th_open", "td_open")
    return [Table(rows[0], rows[1:]) for rows in tables]


def _words(token: Token) -> str:
    return "\n" if token.type.endswith("break") else token.content
