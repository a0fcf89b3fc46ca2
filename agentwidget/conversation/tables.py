"""Recognises tool results that are tables."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any


def parsed(output: Any, fraction: Callable[[str], Any] = float) -> Any:
    """A result as data: tools mostly return JSON inside a string."""
    if isinstance(output, str) and output.lstrip().startswith(("[", "{")):
        try:
            return json.loads(output, parse_float=fraction)
        except (ValueError, RecursionError):
            pass
    return output


def table_of(data: Any) -> tuple[list[str], list[list[Any]]] | None:
    """The columns and rows of a list of records, or of `{"columns", "rows" or "data"}`."""
    if isinstance(data, list) and data and all(isinstance(row, dict) and row for row in data):
        columns = list(dict.fromkeys(key for row in data for key in row))
        if len(columns) <= 2 * max(map(len, data)):  # Unlike records are no table.
            return columns, [[row.get(column) for column in columns] for row in data]
    if isinstance(data, dict) and isinstance(names := data.get("columns"), list):
        rows = data.get("rows", data.get("data"))
        if isinstance(rows, list) and all(type(r) is list and len(r) == len(names) for r in rows):
            return [str(name) for name in names], rows
    return None
