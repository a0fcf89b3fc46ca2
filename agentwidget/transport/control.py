"""The handle on a piece of work in progress."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator

from ..conversation.exchange import Exchange


class Stopped(Exception):
    """Unwinds the worker after `Control.stop`."""


class Control:
    """Lets any thread stop the work, and lets the work say what it is waiting for."""

    def __init__(self, report: Callable[[str | None], None] = lambda _activity: None) -> None:
        self.report = report
        self.stopped = False
        self.exchanges: list[Exchange] | None = None
        """Where the work's requests are noted, if anywhere."""
        self.nothing_arrived = False
        """True while the work waits after its every request was turned away."""
        self._woken = threading.Event()
        self._lock = threading.Lock()
        self._interrupts: list[Callable[[], object]] = []

    def stop(self) -> None:
        with self._lock:
            self.stopped = True
            self._woken.set()
            for interrupt in self._interrupts:
                interrupt()

    def check(self) -> None:
        if self.stopped:
            raise Stopped

    def sleep(self, seconds: float) -> None:
        self._woken.wait(seconds)
        self.check()

    @contextlib.contextmanager
    def interruptible(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """While inside, `stop` calls `interrupt` to break a blocking wait."""
        with self._lock:
            self.check()
            self._interrupts.append(interrupt)
        try:
            yield
        finally:
            with self._lock:
                self._interrupts.remove(interrupt)
