"""How many rows may run at once: half as many after a 429, then slowly more again."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator

from ..transport.run_context import Stopped


class Throttle:
    """A limit on the rows that run at once, which follows the agent's rate limit."""

    def __init__(self, concurrency: int) -> None:
        self._most = concurrency
        self._limit = float(concurrency)
        self._running = 0
        self._cuts = 0
        self._refused_since: float | None = None
        self._changed = threading.Condition()
        self._closed = False

    @contextlib.contextmanager
    def slot(self) -> Iterator[int]:
        """Waits for room. The ticket is for `refused`."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._running < int(self._limit))
            if self._closed:
                raise Stopped
            self._running += 1
            ticket = self._cuts
        try:
            yield ticket
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify(max(0, int(self._limit) - self._running))

    def refused(self, ticket: int) -> None:
        """Rows that began before the last cut were refused for the old limit, and do not count."""
        with self._changed:
            self._refused_since = self._refused_since or time.monotonic()
            if ticket == self._cuts:
                self._cuts += 1
                self._limit = max(1.0, min(self._limit, self._running) / 2)

    def admitted(self) -> None:
        with self._changed:
            self._refused_since = None
            self._limit = min(self._most, self._limit + 1 / self._limit)

    @property
    def refused_for(self) -> float:
        """Seconds for which no row has got through."""
        since = self._refused_since
        return time.monotonic() - since if since else 0.0

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
