"""How long to keep returning to a run that lives on a server."""

from __future__ import annotations

import time

from ..conversation.errors import AgentError, RequestError, RunFailed
from .base import Request

IDLE_S = 30.0
"""Silence after which a stream that can be rejoined is opened afresh, in case it is dead."""

_FIRST_PAUSE_S = 0.05


class Patience:
    """Unlimited while the server answers; `reconnect_timeout` while it does not."""

    def __init__(self, request: Request) -> None:
        self._control = request.control
        self._timeout = request.options.reconnect_timeout
        self._pause = _FIRST_PAUSE_S
        self._lost_at: float | None = None

    def answered(self) -> None:
        self._lost_at = None

    def progressed(self) -> None:
        self._pause = _FIRST_PAUSE_S

    def wait(self, longest: float = 1.0) -> None:
        self._control.sleep(min(self._pause, longest))
        self._pause = min(self._pause * 2, 60.0)

    def recover(self, error: RequestError) -> None:
        """Wait before the next try, or raise. The run may be alive, so it is never `unsent`."""
        if error.status == 404:
            raise RunFailed(
                "The server no longer knows this run, probably because it restarted. Check "
                "what its tools already did, then retry."
            )
        if not error.transient:
            error.unsent = False
            raise error
        self._lost_at = self._lost_at or time.monotonic()
        if time.monotonic() - self._lost_at >= self._timeout:
            raise AgentError(
                f"Gave up reconnecting after {self._timeout:g} s. {error} The run may still be "
                "going: rejoin it once the server is back."
            )
        self._control.report("Reconnecting")
        self.wait(longest=3.0)


def cut_short(cause: str = "The stream ended before the answer did.") -> RunFailed:
    return RunFailed(
        f"{cause} This server cannot be rejoined, and nothing was sent again, because its "
        "tools may have run. Retry if that is safe."
    )
