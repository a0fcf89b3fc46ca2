"""Work on a thread of its own, which callers can wait for."""

from __future__ import annotations

import contextvars
import math
import numbers
import threading
import time
from collections.abc import Callable
from concurrent import futures

from .conversation.errors import AgentError, UsageError

WAKE_S = 0.1


def start_thread(work: Callable[[], object], name: str) -> threading.Thread:
    """In a copy of the caller's context, by which ipykernel 7 routes a thread's messages."""
    thread = threading.Thread(
        target=contextvars.copy_context().run, args=[work], name=f"agentwidget-{name}", daemon=True
    )
    thread.start()
    return thread


class Job:
    """The outcome of a piece of work: it ends once, with an error or without."""

    def __init__(self) -> None:
        self.error: AgentError | None = None
        self.is_done = False
        self.future: futures.Future[None] = futures.Future()
        self.future.set_running_or_notify_cancel()  # So that one waiter cannot cancel it for all.

    def finish(self, error: AgentError | None = None) -> None:
        self.error, self.is_done = error, True
        self.future.set_result(None)

    def join(self, deadline: float = math.inf) -> bool:
        """False if the monotonic `deadline` came first."""
        while not self.is_done and (left := deadline - time.monotonic()) > 0:
            futures.wait([self.future], min(left, WAKE_S))  # Windows ignores Ctrl+C in a long one.
        return self.is_done


def require_timeout(timeout: object) -> None:
    if timeout is not None and not (isinstance(timeout, numbers.Real) and float(timeout) > 0):
        raise UsageError("timeout must be a number of seconds above 0, or None for no limit.")


def as_agent_error(error: BaseException) -> AgentError:
    if isinstance(error, AgentError):
        return error
    wrapped = AgentError(
        f"Unexpected {type(error).__name__}: {error}. `session.ask` shows the whole traceback."
    )
    wrapped.__cause__ = error
    return wrapped
