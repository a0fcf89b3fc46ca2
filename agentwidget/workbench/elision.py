"""Shortens files' base64, which would hide all else in a request, an event or a state."""

from __future__ import annotations

import re
from typing import Any

_SHORTEST = 1_000
_KEPT = 24
_RUN = re.compile(rf"(?<![\w+/-])[\w+/-]{{{_SHORTEST},}}={{0,2}}", re.ASCII)
_MIXED = re.compile(r"(?=.*[a-z])(?=.*[A-Z])")


def elided(value: Any) -> Any:
    """A copy of JSON, with only the beginning of each long run of base64. Hide secrets first."""
    if isinstance(value, str):
        return _RUN.sub(_shortened, value) if len(value) >= _SHORTEST else value
    if isinstance(value, dict):
        return {name: elided(member) for name, member in value.items()}
    return list(map(elided, value)) if isinstance(value, list | tuple) else value


def _shortened(run: re.Match[str]) -> str:
    start, end = run.span()
    head = run.string[start : start + _SHORTEST]
    if not _MIXED.match(head):
        return run[0]
    return f"{head[:_KEPT]}…[{end - start - _KEPT:,} more characters of base64]"
