"""Writes a table for a spreadsheet, which must neither run its text nor make numbers of it."""

from __future__ import annotations

import re
from collections.abc import Iterable

from .column import FLOAT_DIGITS, NUMBER
from .csv_text import csv_line
from .table import Table
from .table_order import AMOUNT

_MISREAD = re.compile(
    r"[\t\r\n]|\s*[=+\-@＝＋－＠]"  # A formula.
    r"|\s*[.,]?[0-9][0-9.,]*(?:[eE][+-]?[0-9]+)?\s*\Z"  # A number.
    r"|[0-9]+[-/][0-9]+\Z"  # A score or a range, which would become a date.
)
_CODE = re.compile(rf"0[0-9]|\+[0-9]+\Z|-?[0-9]{{{FLOAT_DIGITS + 1},}}\Z")
"""Digits that a number would not keep: after a zero or a plus, or too many."""


def spreadsheet_text(table: Table, order: Iterable[int], delimiter: str) -> str:
    """The header and these rows. Text that would be misread gets an apostrophe in front."""
    rows = list(zip(*(_cells(table, at) for at in range(len(table.columns))), strict=True))
    lines = [map(_guessed, table.columns), *map(rows.__getitem__, order)]
    return "".join([f"{csv_line(line, delimiter)}\r\n" for line in lines])


def _cells(table: Table, at: int) -> list[str | None]:
    texts = table.texts(at)
    if not table.is_typed:
        return list(map(_guessed, texts))
    is_number = table.schema[at].is_number or table.schema[at].type == "JSON"
    # What a server calls a number may be any text.
    return [
        text
        if text is None or ((is_number or type(row[at]) is not str) and NUMBER.fullmatch(text))
        else _as_text(text)
        for row, text in zip(table.rows, texts, strict=True)
    ]


def _guessed(text: str | None) -> str | None:
    if not text:
        return None
    return text if AMOUNT.fullmatch(text) and not _CODE.match(text) else _as_text(text)


def _as_text(text: str) -> str:
    return f"'{text}" if _MISREAD.match(text) else text
