"""Merges many changes into few calls, on a thread that lives only while things change."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

from ..jobs import start_thread

_INTERVAL_S = 1 / 30
_QUIET_S = 0.4


class FlushScheduler:
    """A timer that calls `flush` at most 30 times a second, and `settle` once changes pause."""

    def __init__(self, flush: Callable[[], None], settle: Callable[[], None]) -> None:
        self._flush = flush
        self._settle = settle
        self._woken = threading.Event()
        self._lock = threading.Lock()
        self._is_running = False

    def wake(self, _cause: object = None) -> None:
        if not self._woken.is_set():
            with self._lock:
                self._woken.set()
                if not self._is_running:
                    self._is_running = True
                    start_thread(self._run, "publish")

    def _run(self) -> None:
        try:
            while self._woken.wait(_QUIET_S):
                due = time.monotonic() + _INTERVAL_S
                self._woken.clear()
                self._flush()
                time.sleep(max(0.0, due - time.monotonic()))
            self._settle()
        finally:
            with self._lock:
                self._is_running = self._woken.is_set()
                if self._is_running:
                    start_thread(self._run, "publish")
