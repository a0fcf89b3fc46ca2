"""Writes the values of a data frame as text that loses nothing."""

from __future__ import annotations

import base64
import contextlib
import json
import math
import struct
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from ..conversation.column import MIXED

_TYPES: dict[type, str] = {
    str: "STRING",
    bool: "BOOLEAN",
    int: "BIGINT",
    float: "DOUBLE",
    Decimal: "DECIMAL",
    datetime: "TIMESTAMP",
    date: "DATE",
    time: "TIME",
    timedelta: "DURATION",
    bytes: "BINARY",
    list: "JSON",
    tuple: "JSON",
    dict: "JSON",
}
"""A subclass comes before its base."""


def value_text(value: Any) -> str | None:
    if value is None or type(value) is str:
        return value
    if type(value) is int or type(value) is float:
        return repr(value)
    match value := _plain(value):
        case bool():
            return "true" if value else "false"
        case Decimal() if abs(value.adjusted()) < 100:
            return f"{value:f}"
        case date() | time():
            return value.isoformat()
        case timedelta():
            whole = (value.days * 86_400 + value.seconds) * 10**9 + value.microseconds * 1000
            return duration_text(whole + getattr(value, "nanoseconds", 0))
        case bytes():
            return base64.b64encode(value).decode()
        case list() | tuple() | dict():
            with contextlib.suppress(TypeError, ValueError):  # A key that JSON lacks, or a cycle.
                return json.dumps(value, ensure_ascii=False, default=_within_json)
    return None if value is None else str(value)


def value_type(values: Iterable[Any]) -> str:
    """The SQL type of a column of Python objects."""
    samples = {type(value): value for value in values}.values()
    found = {
        next((name for kind, name in _TYPES.items() if isinstance(value, kind)), "STRING")
        for value in map(_plain, samples)
        if value is not None
    }
    if len(found) > 1:
        return "JSON" if found <= {"BOOLEAN", "BIGINT", "DOUBLE", "JSON"} else MIXED
    return next(iter(found), "STRING")


def duration_text(nanoseconds: int) -> str:
    """In ISO 8601, as seconds."""
    seconds, fraction = divmod(abs(nanoseconds), 10**9)
    return f"{'-' * (nanoseconds < 0)}PT{seconds}{f'.{fraction:09}'.rstrip('0').rstrip('.')}S"


def shortest_single(value: float | None) -> float | None:
    """A 32-bit float without the digits that widening it added: 0.1, not 0.10000000149011612."""
    if value is None or not math.isfinite(value):
        return value
    for digits in (6, 7, 8):
        with contextlib.suppress(OverflowError):
            if struct.pack("f", short := float(f"{value:.{digits}g}")) == struct.pack("f", value):
                return short
    return float(f"{value:.9g}")


def _plain(value: Any) -> Any:
    """numpy's values and pandas' nulls as Python's own."""
    kind = type(value)
    if kind.__name__ in ("NAType", "NaTType"):
        return None
    if kind.__module__ == "numpy" and hasattr(value, "dtype"):
        # `tolist` would give nanoseconds as bare integers.
        return (value.astype(str) if value.dtype.kind in "mM" else value).tolist()
    return value


def _within_json(value: Any) -> Any:
    plain = _plain(value)
    return value_text(value) if plain is value else plain
