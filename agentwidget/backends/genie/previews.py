"""Reads the first rows of a query's result, in the two forms that Agent mode gives them."""

from __future__ import annotations

import re
from typing import Any

from ...conversation.markdown_table import markdown_table
from ...conversation.query_result import QueryResult
from ...transport.json_access import items, number_at, text_at

_MOST_IN_MARKDOWN = 100
_NOTE_ON_ROWS = re.compile(r"\brows?\b|truncat", re.IGNORECASE)


def from_markdown(output: Any) -> QueryResult | None:
    """A tool's output: a title, then a table. None for anything else, which stays as it is."""
    if not (isinstance(output, str) and (table := markdown_table(output))):
        return None
    _, columns, rows, note = table
    if note and not _NOTE_ON_ROWS.search(note):
        return None
    return QueryResult(columns, None, rows, None, bool(note) or len(rows) >= _MOST_IN_MARKDOWN)


def from_metadata(metadata: Any, markdown: QueryResult) -> tuple[QueryResult, bool] | None:
    """A table of the report, which has types, and whether it is the whole result."""
    columns, rows = items(metadata, "columns"), items(metadata, "preview_rows")
    if not columns or any(type(row) is not list or len(row) != len(columns) for row in rows):
        return None
    names = [text_at(column, "name") or "" for column in columns]
    types = [text_at(column, "type") or "" for column in columns]
    total = number_at(metadata, "total_row_count")
    is_whole = total == len(rows)
    if markdown.columns == names and not is_whole:
        # Markdown has no null, so only the rows that the report lacks are taken from it.
        later = markdown.rows[len(rows) :]
        rows = rows + [[None if c in ("", "NULL", "null") else c for c in row] for row in later]
    is_cut = total > len(rows) if total is not None else markdown.truncated
    return QueryResult(names, types, rows, total, is_cut), is_whole
