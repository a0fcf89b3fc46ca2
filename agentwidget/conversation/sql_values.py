"""Reads SQL values, which a warehouse sends as text, by their types."""

from __future__ import annotations

import base64
import json
import re
import sys
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

INTEGERS = ("BYTE", "SHORT", "INT", "LONG", "TINYINT", "SMALLINT", "INTEGER", "BIGINT")
FLOATS = ("FLOAT", "DOUBLE")
TIMESTAMPS = ("TIMESTAMP", "TIMESTAMP_NTZ")
UNREADABLE = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError)
"""How a reader refuses a text that is not of its type."""

_NESTED = ("ARRAY", "MAP", "STRUCT")
_FIELD = re.compile(r"(?:`((?:[^`]|``)*)`|(\w+))\s*:?\s*(.*)", re.DOTALL)
_FRACTION = re.compile(r"\.(\d+)")
_TOKEN = re.compile(r"`[^`]*`|'(?:[^'\\]|\\.)*'|[<>(),]")

Reader = Callable[[Any], Any]


def base_type(sql_type: str) -> str:
    """Without its parameters: "DECIMAL" for "decimal(10,2)"."""
    return re.split(r"\W", sql_type.strip(), maxsplit=1)[0].upper()


def value_reader(sql_type: str) -> Reader:
    """The function from a value's text to the value. What it cannot read stays as it came."""
    kind = base_type(sql_type)
    read = _nested_reader(kind, _members(sql_type)) if kind in _NESTED else _READERS.get(kind)

    def read_or_keep(text: Any) -> Any:
        try:
            return text if text is None or read is None else read(text)
        except UNREADABLE:
            return text

    return read_or_keep


def nanoseconds(duration: str) -> int:
    """Of a duration in seconds, such as "-PT1.5S"."""
    return int(Decimal(duration.replace("PT", "").removesuffix("S")).scaleb(9))


def _iso(text: str) -> str:
    """Python 3.10 takes neither "Z" nor every length of fraction."""
    padded = _FRACTION.sub(lambda fraction: f".{fraction[1]:0<6.6}", text)
    return padded.replace("Z", "+00:00")


timestamp: Callable[[str], datetime] = (
    datetime.fromisoformat
    if sys.version_info >= (3, 11)
    else lambda text: datetime.fromisoformat(_iso(text))
)

_READERS: dict[str, Reader] = {
    **dict.fromkeys(INTEGERS, int),
    **dict.fromkeys(FLOATS, float),
    **dict.fromkeys(TIMESTAMPS, timestamp),
    "DECIMAL": lambda text: Decimal(str(text)),
    "BOOLEAN": lambda text: {"true": True, "false": False}[str(text).lower()],
    "DATE": date.fromisoformat,
    "BINARY": lambda text: base64.b64decode(text, validate=True),
    "TIME": lambda text: time.fromisoformat(_iso(text)),
    # These two come only from data frames.
    "DURATION": lambda text: timedelta(microseconds=nanoseconds(text) // 1000),
    "JSON": json.loads,
}


def _nested_reader(kind: str, members: list[str]) -> Reader | None:
    """These come as JSON whose leaves are texts again. With no members named, they stay text."""
    if not members:
        return None
    if kind == "STRUCT":
        named = filter(None, map(_FIELD.match, members))
        fields = {m[2] or m[1].replace("``", "`"): value_reader(m[3]) for m in named}
        return lambda text: {
            name: fields[name](value) if name in fields else value
            for name, value in _decoded(text).items()
        }
    first, last = value_reader(members[0]), value_reader(members[-1])
    if kind == "MAP":
        return lambda text: {first(key): last(value) for key, value in _decoded(text).items()}
    return lambda text: list(map(first, _decoded(text)))


def _decoded(value: Any) -> Any:
    return json.loads(value, parse_float=str) if isinstance(value, str) else value


def _members(sql_type: str) -> list[str]:
    """What stands between the outer angle brackets, split at its own commas."""
    members, depth, start = [], 0, 0
    for token in _TOKEN.finditer(sql_type):
        if depth == 1 and token[0] in (",", ">"):
            members.append(sql_type[start : token.start()].strip())
        depth += (token[0] in ("<", "(")) - (token[0] in (">", ")"))
        if depth == 1 and token[0] in (",", "<"):
            start = token.end()
    return members
