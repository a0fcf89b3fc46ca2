"""An HTTP request and its answer as they crossed the wire, for the inspector."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from msgspec import Struct, field

KEPT_TURNS = 50
"""Older turns drop their exchanges, since each may hold the whole history."""
KEPT_CHARS = 20_000_000
_LONG = 10_000


class Exchange(Struct, eq=False):
    """A request and its answer. It holds no credential: `url` and `headers` have only our parts."""

    method: str
    url: str
    headers: dict[str, str]
    body: Any
    body_chars: int = 0
    sent_at: float = field(default_factory=time.time)
    status: int | None = None
    left_out: int = 0
    room: int = KEPT_CHARS
    _batches: list[tuple[float, Sequence[str]]] = field(default_factory=list)

    @property
    def frames(self) -> list[tuple[float, str]]:
        """When each event, or the whole body, arrived, and its text."""
        return [(at, text) for at, texts in self._batches for text in texts if text]

    def heard(self, texts: Sequence[str]) -> None:
        if (size := sum(map(len, texts))) <= self.room:
            self.room -= size
            self._batches.append((time.time(), texts))
        else:
            self.left_out += len(texts)


class ExchangeLog:
    """The exchanges of a session's latest turns. Nothing but the inspector reads it."""

    def __init__(self) -> None:
        self._by_turn: dict[int, dict[int, list[Exchange]]] = {}
        self._long_texts: dict[str, str] = {}
        """Those of the latest large request. The next one repeats them, in its history."""

    def observer(self, turn: int, run: int) -> Callable[[Exchange], None]:
        """The function that notes a run's exchanges."""
        for old in [index for index in self._by_turn if index <= turn - KEPT_TURNS]:
            del self._by_turn[old]
        return partial(self._note, self._by_turn.setdefault(turn, {}).setdefault(run, []))

    def of(self, turn: int, run: int) -> list[Exchange]:
        return list(self._by_turn.get(turn, {}).get(run, ()))

    def _note(self, exchanges: list[Exchange], exchange: Exchange) -> None:
        """Each request encodes its files anew, and only one copy of each is kept."""
        if exchange.body_chars > 10 * _LONG:
            known, self._long_texts = self._long_texts, {}
            exchange.body = self._shared(exchange.body, known)
        exchanges.append(exchange)

    def _shared(self, value: Any, known: dict[str, str]) -> Any:
        if isinstance(value, dict):
            return {name: self._shared(member, known) for name, member in value.items()}
        if isinstance(value, list):
            return [self._shared(member, known) for member in value]
        if isinstance(value, str) and len(value) > _LONG:
            value = known.get(value, value)
            return self._long_texts.setdefault(value, value)
        return value
