"""How a widget starts its next conversation."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..backends.options import Options

_OF_ONE_CONVERSATION = ("session_id", "history", "journal")
_OF_ANY_AGENT = ("workspace", "profile", "policy", "actor", "tracking_uri", "reconnect_timeout")


def next_options(options: Options, *, same_agent: bool) -> dict[str, Any]:
    """Another agent gets none of the headers or inputs that were meant for this one."""
    every = (field.name for field in dataclasses.fields(options))
    names = (name for name in every if name not in _OF_ONE_CONVERSATION)
    return {name: getattr(options, name) for name in (names if same_agent else _OF_ANY_AGENT)}


def journals(first: Any) -> Iterator[Path]:
    """A file for each conversation: chat.jsonl, chat.2.jsonl, chat.3.jsonl and so on."""
    path = Path(first).expanduser().resolve()
    yield path
    for number in itertools.count(2):
        yield path.with_name(f"{path.stem}.{number}{path.suffix}")
