"""Recognises the tool results and the files that are tables."""

from __future__ import annotations

import re
from itertools import chain
from typing import Any

from .column import MIXED, Column, fraction_type
from .csv_text import csv_rows
from .file import File
from .json_literals import Fraction, as_written, parsed
from .markdown_table import markdown_table
from .query_result import QueryResult
from .table import Table

_LONGEST_CAPTION = 500
_NAME = re.compile(r"(?!\s)(?:[^(){}\[\]<>=;:!?]|\([^()]*\)|\[[^\[\]]*\])+(?<![\s.])")
"""A name in a header, unlike most of what commas set apart in prose, logs and code."""
_LONGEST_NAME = 80
_JSON_TYPES = {str: "STRING", bool: "BOOLEAN", int: "BIGINT"}


def file_table(file: File) -> Table | None:
    """A CSV file's `columns` and `rows`. Each value is a text, or None for a null."""
    return Table.from_csv(file.data, file.schema, file.note) if file.is_csv else None


def result_table(output: Any) -> Table | None:
    """Records, columns and rows, a SQL result, CSV or a Markdown table; None for anything else."""
    data = parsed(_unwrapped(parsed(output)))
    if isinstance(data, str):
        return _from_markdown(data) or _from_csv(data)
    if query := QueryResult.within(data) or QueryResult.from_statement(data):
        return query.table
    return _from_records(data) or _from_rows(data)


def _unwrapped(data: Any) -> Any:
    """The text within an MCP result, or within that of a Unity Catalog function."""
    match data:
        case {"content": [{"type": "text", "text": str(text)}]}:
            return text
        case [{"type": "text" | "input_text" | "output_text", "text": str(text)}]:
            return text
        case {"format": "CSV", "value": str(text)} if not data.get("truncated"):
            return text
    return data


def _from_records(data: Any) -> Table | None:
    if not (isinstance(data, list) and data and all(isinstance(r, dict) and r for r in data)):
        return None
    columns = list(dict.fromkeys(chain.from_iterable(data)))
    if len(columns) > 2 * max(map(len, data)):  # Unlike records are no table.
        return None
    return _from_json(columns, [list(map(row.get, columns)) for row in data])


def _from_rows(data: Any) -> Table | None:
    if not (isinstance(data, dict) and isinstance(columns := data.get("columns"), list)):
        return None
    rows = data.get("rows", data.get("data"))
    if not isinstance(rows, list):
        return None
    names = [as_written(c.get("name", c) if isinstance(c, dict) else c) for c in columns]
    if rows and all(isinstance(row, dict) and row.keys() <= set(names) for row in rows):
        rows = [list(map(row.get, names)) for row in rows]
    if not all(type(row) is list and len(row) == len(names) for row in rows):
        return None
    is_cut = True in (data.get("truncated"), data.get("is_truncated"))
    return _from_json(names, rows, QueryResult(names, None, rows, None, is_cut).shortfall)


def _from_json(columns: list[Any], rows: list[list[Any]], shortfall: str | None = None) -> Table:
    schema = [Column(_json_type([row[at] for row in rows])) for at in range(len(columns))]
    return Table(list(map(str, columns)), rows, schema, shortfall=shortfall)


def _json_type(values: list[Any]) -> str:
    classes = set(map(type, values)) - {type(None)} or {str}
    if len(classes) == 1 and (known := _JSON_TYPES.get(next(iter(classes)))):
        return known
    if classes <= {int, float, Fraction}:
        return fraction_type([as_written(v) for v in values if type(v) in (int, Fraction)])
    return MIXED


def _from_markdown(text: str) -> Table | None:
    found = markdown_table(text)
    if found is None or len(found.before + found.after) > _LONGEST_CAPTION:
        return None
    words = (line for line in f"{found.before}\n{found.after}".split("\n") if line[:3] != "```")
    return Table(found.columns, found.rows, caption="\n".join(words).strip() or None)


def _from_csv(text: str) -> Table | None:
    """Only with a likely header, and the same number of fields in every row."""
    lines = csv_rows(text.strip("\r\n").removeprefix("\ufeff"))
    names = [name or "" for name in next(lines, [])]
    given = names if any(names[:1]) else names[1:]  # pandas leaves its index unnamed.
    is_header = all(len(name) <= _LONGEST_NAME and _NAME.fullmatch(name) for name in given)
    if len(names) < 2 or not is_header or names[0][:1].isdigit():
        return None
    rows = []
    for row in lines:
        if len(row) != len(names):
            return None
        rows.append(row)
    return Table(names, rows) if rows else None
