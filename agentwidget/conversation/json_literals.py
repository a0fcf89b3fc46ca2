"""Reads JSON and keeps each fraction as it was written, since a float would round a long one."""

from __future__ import annotations

import json
import re
import uuid
from typing import Any

_MARK = uuid.uuid4().hex
_MARKED = re.compile(f'"{_MARK}([^"]*)"')


class Fraction(str):
    """A number's text, behind a mark by which `as_written` finds it within JSON."""

    __slots__ = ()


def parsed(output: Any) -> Any:
    """A result as data: tools mostly return JSON inside a string."""
    if isinstance(output, str) and output.lstrip().startswith(("[", "{")):
        try:
            return json.loads(output, parse_float=lambda literal: Fraction(_MARK + literal))
        except (ValueError, RecursionError):
            pass
    return output


def as_written(value: Any, indent: int | None = None) -> str:
    """Text as it is, and anything else as JSON."""
    if type(value) is Fraction:
        return value[len(_MARK) :]
    if type(value) is int:
        return str(value)
    if isinstance(value, str):
        return value
    return _MARKED.sub(r"\1", json.dumps(value, ensure_ascii=False, indent=indent))
