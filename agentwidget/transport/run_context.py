"""The handle on a piece of work in progress."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator

from ..conversation.errors import AgentError
from ..conversation.events import Waiting
from ..conversation.secrets import Secrets
from .exchange import Exchange


class Stopped(Exception):
    """The exception that unwinds the worker after `RunContext.stop`."""


class RunContext:
    """The handle by which any thread can stop a piece of work, and the work says what it does.

    Attributes:
        stopped: Whether `stop` has been called.
        has_sent: Whether any request has left that could start a run.
        nothing_arrived: True while the work waits after its every request was turned away.
        on_waiting: Is told what the work waits for.
        on_rate_limit: Is called each time that a rate limit makes the work wait.
        observe: Is shown each HTTP request as it leaves.
        room: How many more bytes the work may read.
        loop_thread: The thread of the event loop that an async agent runs on.
        may_wait_for_frame: True while text streams to a page, which shows none before its frame.
        secrets: Learns each credential that is sent.
    """

    def __init__(
        self, on_waiting: Callable[[Waiting], None] = lambda _: None, secrets: Secrets | None = None
    ) -> None:
        self.secrets = secrets or Secrets()
        self.room = math.inf
        self.loop_thread: threading.Thread | None = None
        self.stopped = self.has_sent = self.nothing_arrived = False
        self.may_wait_for_frame = False
        self.observe: Callable[[Exchange], None] = lambda _: None
        self.on_waiting = on_waiting
        self.on_rate_limit: Callable[[], None] = lambda: None
        self._is_waiting = False
        self._lock = threading.Lock()
        self._interrupts: list[Callable[[], object]] = []

    def report(self, activity: str | None) -> None:
        """Show what the work waits for, such as "Reconnecting". None clears it."""
        if activity or self._is_waiting:
            self._is_waiting = bool(activity)
            self.on_waiting(Waiting(activity))

    def stop(self) -> None:
        with self._lock:
            self.stopped = True
            for interrupt in self._interrupts:
                interrupt()

    def check(self) -> None:
        """Leave the work if it has been stopped."""
        if self.stopped:
            raise Stopped

    def sleep(self, seconds: float) -> None:
        """Wait, but leave the work as soon as it is stopped."""
        woken = threading.Event()
        with self.interruptible(woken.set):
            woken.wait(seconds)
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


def giving_up_after(seconds: float, advice: str) -> Callable[[Waiting], None]:
    """An `on_waiting` that ends the work if it still waits for something after this long."""
    deadline = time.monotonic() + seconds

    def on_waiting(waiting: Waiting) -> None:
        if waiting.activity and time.monotonic() >= deadline:
            raise AgentError(f"{waiting.activity}. {advice}")

    return on_waiting
