"""The result of a SQL query, as a call's output holds it."""

from __future__ import annotations

__lazy_modules__ = ["agentwidget.conversation.table"]

from typing import Any

import msgspec
from msgspec import Struct

from .column import Column
from .table import Table


class QueryResult(Struct, frozen=True):
    """A table whose values are text, as the warehouse wrote them, so that JSON loses nothing.

    Attributes:
        sql_types: One for each column; None if the server did not say.
        total_rows: How many rows the query gave, if that is known.
        truncated: Whether the query gave more than `rows` has.
    """

    columns: list[str]
    sql_types: list[str] | None
    rows: list[list[Any]]
    total_rows: int | None
    truncated: bool

    @classmethod
    def within(cls, output: Any) -> QueryResult | None:
        """None unless a call's output is one."""
        if not (isinstance(output, dict) and "sql_types" in output):
            return None
        try:
            result = msgspec.convert(output, cls)
        except (msgspec.ValidationError, UnicodeError):
            return None
        lengths = {*map(len, result.rows), len(result.sql_types or result.columns)}
        return result if lengths == {len(result.columns)} else None

    @classmethod
    def from_statement(cls, response: Any) -> QueryResult | None:
        """None unless it is an answer of the Statement Execution API, with its rows inline."""
        match response:
            case {"statement_response": dict(inner)}:
                return cls.from_statement(inner)
            case {"manifest": {"schema": {"columns": [_, *_] as columns}} as manifest}:
                chunk = response.get("result") or {}
            case _:
                return None
        if not all(isinstance(each, dict) for each in (chunk, *columns)):
            return None
        rows, total = inline_rows(chunk), manifest.get("total_row_count")
        if isinstance(total, str) and total.isdecimal() and len(total) < 20:
            total = int(total)  # JSON from protobuf has 64-bit integers as text.
        has_more = chunk.get("next_chunk_index") or (isinstance(total, int) and total > len(rows))
        fields = {
            "columns": [column.get("name", "") for column in columns],
            "sql_types": [c.get("type_text") or c.get("type_name") or "" for c in columns],
            "rows": rows,
            "total_rows": total,
            "truncated": bool(has_more or manifest.get("truncated")),
        }
        return cls.within(fields)

    def as_output(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)

    @property
    def shortfall(self) -> str | None:
        """A sentence on the rows that are missing, if any are."""
        count = len(self.rows)
        if not self.truncated:
            return None
        if self.total_rows and self.total_rows > count:
            return f"The result was cut: this is {count:,} of its {self.total_rows:,} rows."
        return f"The result was cut at {count:,} rows, and the query may have more."

    @property
    def table(self) -> Table:
        schema = list(map(Column, self.sql_types)) if self.sql_types else None
        return Table(self.columns, self.rows, schema, shortfall=self.shortfall)


def inline_rows(chunk: Any) -> list[Any]:
    """The rows in a chunk of a statement's result, which has them as lists or as typed cells."""
    match chunk:
        case {"data_array": [_, *_] as rows} | {"data_typed_array": [_, *_] as rows}:
            return list(map(_row, rows))
    return []


def _row(row: Any) -> Any:
    match row:
        case {"values": list(cells)}:
            return list(map(_value, cells))
    return row


def _value(cell: Any) -> Any:
    """A typed cell has one field, which is named for its kind, such as "str" or "null"."""
    if not isinstance(cell, dict):
        return cell
    return next((value for kind, value in cell.items() if not kind.startswith("null")), None)
