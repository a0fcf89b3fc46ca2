"""Merges many changes into few calls, on a thread that lives only while things change."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable

from ..jobs import start_thread
from ..transport.pacing import until_next_frame

_GRACE_S = 0.003
"""How long a flush that has missed its frame waits for the text of the next one."""
_QUIET_S = 0.4
_TEXT_ONLY_S = 1.0
"""The longest time between full flushes, and so the most of an answer that autosave lacks."""


class FlushScheduler:
    """A timer that flushes at most once in a frame, and calls `settle` once changes pause.

    Attributes:
        is_text_only: Whether nothing but text has come since the last `flush`. Then the far
            cheaper `flush_text` is called in its place.
    """

    def __init__(
        self,
        flush: Callable[[], None],
        flush_text: Callable[[], None],
        settle: Callable[[], None],
    ) -> None:
        self.is_text_only = False
        self._flush = flush
        self._flush_text = flush_text
        self._settle = settle
        self._wakes: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._is_woken = self._is_running = False

    def wake(self, *, for_text: bool = False) -> None:
        if not for_text:
            self.is_text_only = False
        if not self._is_woken:
            with self._lock:
                self._is_woken = True
                self._wakes.put(None)
                if not self._is_running:
                    self._is_running = True
                    start_thread(self._run, "publish")

    def _run(self) -> None:
        next_frame = next_full = 0.0
        try:
            while True:
                self._wakes.get(timeout=_QUIET_S)
                if (early := next_frame - time.monotonic()) > 0:
                    time.sleep(early + _GRACE_S)
                now, self._is_woken = time.monotonic(), False
                next_frame = now + until_next_frame()
                if self.is_text_only and now < next_full:
                    self._flush_text()
                else:
                    self.is_text_only, next_full = True, now + _TEXT_ONLY_S
                    self._flush()
        except queue.Empty:
            self._settle()
        finally:
            with self._lock:
                self._is_running = not self._wakes.empty()
                if self._is_running:
                    start_thread(self._run, "publish")
