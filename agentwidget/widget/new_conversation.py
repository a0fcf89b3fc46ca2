"""How a widget starts its next conversation."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..backends.options import Options, inherited


def next_options(options: Options, *, same_agent: bool) -> dict[str, Any]:
    """Another agent gets none of the headers or inputs that were meant for this one."""
    return inherited(options, "agent", "any") if same_agent else inherited(options, "any")


def journals(first: Any) -> Iterator[Path]:
    """A file for each conversation: chat.jsonl, chat.2.jsonl, chat.3.jsonl and so on."""
    path = Path(first).expanduser().resolve()
    yield path
    for number in itertools.count(2):
        yield path.with_name(f"{path.stem}.{number}{path.suffix}")
