"""One family of errors. `agentwidget.errors` draws it as a tree."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..session.turn import Turn


class AgentError(Exception):
    """Anything that goes wrong between you and an agent.

    >>> try:
    ...     session.ask("Refund order 1042")
    ... except AgentError as error:
    ...     print(error, error.turn.text)

    Attributes:
        turn: The turn that failed, with its partial answer; None if no turn began.
        unsent: True when the agent certainly did not act on the request.
    """

    def __init__(self, message: str, *, unsent: bool = False) -> None:
        super().__init__(message)
        self.unsent = unsent
        self.turn: Turn | None = None


class BatchInterrupted(KeyboardInterrupt):
    """`ask_many` was interrupted. It is no `AgentError`, so `except Exception` lets it through.

    >>> try:
    ...     rows = ask_many("demo", questions)
    ... except BatchInterrupted as interrupt:
    ...     rows = interrupt.rows

    Attributes:
        rows: What the call would have returned, with the unfinished rows stopped or skipped.
    """

    def __init__(self, message: str, rows: Any = None) -> None:
        super().__init__(message)
        self.rows = rows


class UsageError(AgentError, ValueError):
    """The call was wrong. Nothing was sent or changed."""


class FileError(AgentError):
    """A saved conversation or a journal cannot be read or written."""


class RequestError(AgentError):
    """An HTTP request was refused or broke off.

    Attributes:
        status: The HTTP status, or None when the connection itself failed.
        transient: Whether the same request may work a little later.
        retry_after: The seconds that the server asked to be left alone for, if it did.
        server_down: The host is there, but nothing listens on the port.
    """

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        transient: bool = False,
        unsent: bool = False,
    ) -> None:
        super().__init__(message, unsent=unsent)
        self.status = status
        self.transient = transient
        self.retry_after: float | None = None
        self.server_down = False


class SignInError(RequestError):
    """There is no credential, or the server does not accept it."""

    def __init__(self, message: str, *, status: int | None = None) -> None:
        super().__init__(message, status=status, unsent=True)


class TurnTimeout(AgentError, TimeoutError):
    """The turn took longer than its `timeout`, and was stopped. `.turn` has its text so far."""


class RunFailed(AgentError):
    """The run is over and it failed, so there is nothing to rejoin."""


class DecidedElsewhere(RunFailed):
    """Another copy of the conversation has answered the same pause."""

    present: Sequence[Any] = ()
    """From a backend to its session: the conversation's events as the server has them now."""

    @classmethod
    def showing(cls, present: Sequence[Any]) -> DecidedElsewhere:
        error = cls(
            "That call was decided from another copy of this conversation, so nothing was sent. "
            "The turns that follow show the conversation as it is now.",
            unsent=True,
        )
        error.present = present
        return error


@contextlib.contextmanager
def suppress_status(*statuses: int) -> Iterator[None]:
    """Passes over a `RequestError` with one of these statuses. A function then gives None."""
    try:
        yield
    except RequestError as error:
        if error.status not in statuses:
            raise
