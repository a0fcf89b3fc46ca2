"""A table's first rows as HTML, with a word on what is left out."""

from __future__ import annotations

from html import escape
from typing import Any

from ..conversation.json_literals import as_written
from ..conversation.table import Table
from .markdown.layout import is_long
from .truncate import with_rest_counted

_SHORT_VALUE = 40
"""A value of data stays on one line for longer than an answer's words do."""


def cell_text(value: Any) -> str:
    return "" if value is None else as_written(value)


def table_html(table: Table, most_rows: int | None, longest: int | None) -> str:
    def line(tag: str, row: list[Any]) -> str:
        texts = (with_rest_counted(cell_text(value), longest) for value in row)
        long = f'<{tag} class="long" dir="auto">'
        cells = (
            f"{long if is_long(t, _SHORT_VALUE) else f'<{tag}>'}{escape(t)}</{tag}>" for t in texts
        )
        return f"<tr>{''.join(cells)}</tr>"

    rows = table.rows[:most_rows]
    left = len(table.rows) - len(rows)
    notes = [f"{left:,} more rows are not shown." if left else None, table.shortfall]
    lines = "".join([line("th", table.columns), *(line("td", row) for row in rows)])
    below = "".join(note_html(note) for note in notes if note)
    return f'<div class="table" tabindex="0"><table>{lines}</table></div>{below}'


def note_html(text: str) -> str:
    return f"<p><em>{escape(text)}</em></p>"
