"""Sorts a table's rows by what their values mean, without rounding any."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from typing import Any

from .column import Column
from .sql_values import FLOATS, INTEGERS, TIMESTAMPS, base_type, nanoseconds, value_reader
from .table import Table

AMOUNT = re.compile(
    r"(?P<sign>[-−+]?[$€£¥₹]?[-−]?)(?=\.?[0-9])"
    r"(?P<digits>(?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,3})?) ?[%€]?"
)
"""A number as people write it, such as -$1,200.50 or 12%."""

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)

Key = Callable[[str], Any]


def row_order(table: Table, column: int, *, descending: bool) -> list[int]:
    """The rows' positions. Numbers come before words, and nulls last, in either direction."""
    key = _key(table.schema[column])
    values: dict[int, Any] = {}
    words: dict[int, Any] = {}
    nulls = []
    for row, text in enumerate(table.texts(column)):
        if not text:
            nulls.append(row)
            continue
        try:
            value = key(text)
        except (ValueError, LookupError, ArithmeticError, AttributeError, TypeError):
            value = None
        if value is None:
            words[row] = text.casefold()
        else:
            values[row] = value
    first, then = (sorted(k, key=k.__getitem__, reverse=descending) for k in (values, words))
    return first + then + nulls


def _key(column: Column) -> Key:
    kind = base_type(column.type)
    if column.is_ordered and column.categories:
        return {name: rank for rank, name in enumerate(column.categories)}.get
    if kind in TIMESTAMPS:
        read = value_reader(kind)
        return lambda text: (_instant(read(text)), text)
    if column.is_number:
        return int if kind in INTEGERS else _float if kind in FLOATS else _decimal
    return nanoseconds if kind == "DURATION" else _amount


def _instant(moment: datetime) -> timedelta:
    return moment - (_EPOCH if moment.tzinfo else datetime(1970, 1, 1))


def _float(text: str) -> float | None:
    return None if math.isnan(number := float(text)) else number


def _decimal(text: str) -> Decimal | None:
    return None if (number := Decimal(text)).is_nan() else number


def _amount(text: str) -> Decimal | None:
    if not (match := AMOUNT.fullmatch(text)):
        return None
    is_negative = "-" in match["sign"] or "−" in match["sign"]
    return Decimal("-" * is_negative + match["digits"].replace(",", ""))
