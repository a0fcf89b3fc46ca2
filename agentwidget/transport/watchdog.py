"""Breaks reads that take too long. One thread serves them all, since starting one is slow."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

_NAME = "agentwidget-watchdog"


class Watchdog:
    """A timer for reads. Its thread ends within `seconds` of the last read."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._lock = threading.Lock()
        self._watched: dict[object, tuple[float, Callable[[], None]]] = {}
        self._thread: threading.Thread | None = None

    @contextlib.contextmanager
    def watching(self, interrupt: Callable[[], None]) -> Iterator[None]:
        key = object()
        with self._lock:
            self._watched[key] = (time.monotonic() + self._seconds, interrupt)
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._watch, name=_NAME, daemon=True)
                self._thread.start()
        try:
            yield
        finally:
            with self._lock:
                self._watched.pop(key, None)

    def _watch(self) -> None:
        while True:
            time.sleep(self._seconds)
            with self._lock:
                for key, (deadline, interrupt) in list(self._watched.items()):
                    if deadline <= time.monotonic():
                        del self._watched[key]
                        interrupt()
                if not self._watched:
                    self._thread = None
                    return
