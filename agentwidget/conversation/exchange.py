"""An HTTP request and its answer as they crossed the wire, for the inspector."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any

KEPT_TURNS = 50
"""Older turns drop their exchanges, since each may hold the whole history."""
KEPT_CHARS = 20_000_000


@dataclass(eq=False, slots=True)
class Exchange:
    """Holds no credential: `url` has no password or query of the user's, `headers` are ours."""

    method: str
    url: str
    headers: dict[str, str]
    body: Any
    sent_at: float = field(default_factory=time.time)
    status: int | None = None
    frames: list[tuple[float, str]] = field(default_factory=list)
    """When each event, or the whole body, arrived, and its text."""
    left_out: int = 0
    room: int = KEPT_CHARS

    def heard(self, text: str) -> None:
        if len(text) <= self.room:
            self.room -= len(text)
            self.frames.append((time.time(), text))
        else:
            self.left_out += 1
