"""Work on a thread of its own, which callers can wait for."""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Callable

from ..conversation.errors import AgentError

_WAKE_S = 0.1


def start_thread(work: Callable[[], object], name: str) -> threading.Thread:
    """In a copy of the caller's context, by which ipykernel 7 routes a thread's messages."""
    thread = threading.Thread(
        target=contextvars.copy_context().run, args=[work], name=f"agentwidget-{name}", daemon=True
    )
    thread.start()
    return thread


class Job:
    def __init__(self) -> None:
        self.error: AgentError | None = None
        self.done = threading.Event()

    def finish(self, error: AgentError | None = None) -> None:
        self.error = error
        self.done.set()

    def join(self) -> None:
        while not self.done.wait(_WAKE_S):  # On Windows, an endless wait ignores Ctrl+C.
            pass


def as_agent_error(error: BaseException) -> AgentError:
    if isinstance(error, AgentError):
        return error
    wrapped = AgentError(
        f"Unexpected {type(error).__name__}: {error}. `session.ask` shows the whole traceback."
    )
    wrapped.__cause__ = error
    return wrapped
