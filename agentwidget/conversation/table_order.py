"""Sorts a table's rows by what their values mean, without rounding any."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from datetime import date, datetime, timezone
from decimal import Decimal
from functools import partial
from typing import Any

from .column import Column
from .sql_values import FLOATS, INTEGERS, TIMESTAMPS, UNREADABLE, base_type, nanoseconds, timestamp
from .table import Table

AMOUNT = re.compile(
    r"(?![0-9]+-)"  # Dates are common, and would be slow to rule out.
    r"(?P<sign>[-−+]?[$€£¥₹]?[-−]?)(?=\.?[0-9])"
    r"(?P<digits>(?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,3})?) ?[%€]?"
)
"""A number as people write it, such as -$1,200.50 or 12%."""

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_NAIVE_EPOCH = datetime(1970, 1, 1)


Key = Callable[[Any], Any]

_EXACT_KEYS: dict[str, Key] = {
    **dict.fromkeys(INTEGERS, int),
    **dict.fromkeys(FLOATS, float),
    "DATE": date.fromisoformat,
    "DURATION": nanoseconds,
}


def row_order(table: Table, column: int, *, descending: bool) -> list[int]:
    """The rows' positions. Numbers come before words, and nulls last, in either direction."""
    texts = table.texts(column)
    key, finer_key = _keys(table.schema[column])
    values = _read_each(key, texts)
    numbers, words, nulls = [], [], []
    for row, value in enumerate(values):
        if value is not None and value == value:  # NaN is a word.
            numbers.append(row)
        elif text := texts[row]:
            words.append(row)
            values[row] = text.casefold()
        else:
            nulls.append(row)
    is_rounded = finer_key and len({values[n] for n in numbers}) < len({texts[n] for n in numbers})
    for rows in (numbers, words):
        rows.sort(key=values.__getitem__, reverse=descending)
    if finer_key and is_rounded:  # They are nearly in order now, so this has little to do.
        finer = _read_each(finer_key, texts)
        numbers.sort(key=lambda row: (values[row], finer[row] or 0), reverse=descending)
    return numbers + words + nulls


def _keys(column: Column) -> tuple[Key, Key | None]:
    """One that is quick to compare, and if that may round, one for what it cannot tell apart."""
    kind = base_type(column.type)
    if column.is_ordered and column.categories:
        return {name: rank for rank, name in enumerate(column.categories) if name}.get, None
    if kind in TIMESTAMPS:
        return _seconds, str
    if kind == "DECIMAL":
        return float, Decimal
    if kind in _EXACT_KEYS:
        return _EXACT_KEYS[kind], None
    return _amount, partial(_amount, number=Decimal)


def _read_each(read: Key, texts: Iterable[str | None]) -> list[Any]:
    """None for each text that cannot be read."""
    values: list[Any] = []
    unread = map(read, texts)
    while True:
        try:
            values += unread  # What came before a failure stays, and the rest follows.
            return values
        except UNREADABLE:
            values.append(None)


def _seconds(text: str) -> float:
    moment = timestamp(text)
    return (moment - (_EPOCH if moment.tzinfo else _NAIVE_EPOCH)).total_seconds()


def _amount(text: str, number: Key = float) -> Any:
    if not (match := AMOUNT.fullmatch(text)):
        return None
    sign, digits = match.groups()
    digits = digits.replace(",", "")
    return number(f"-{digits}" if "-" in sign or "−" in sign else digits)
