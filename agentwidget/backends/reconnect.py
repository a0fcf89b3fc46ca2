"""How long to keep returning to a run that lives on a server."""

from __future__ import annotations

import time
from collections.abc import Iterator

from ..conversation.errors import AgentError, RequestError, RunFailed
from ..conversation.events import Output
from ..transport.backoff import Backoff
from .base import Request

IDLE_S = 30.0
"""Silence after which a stream that can be rejoined is opened afresh, in case it is dead."""

_LAST_READS = 4


class ReconnectPolicy(Backoff):
    """The pauses between tries to follow a run. It gives up only if the server is silent."""

    def __init__(self, request: Request) -> None:
        super().__init__(request.context)
        self._timeout = request.options["reconnect_timeout"]
        self._lost_at: float | None = None
        self._reads_left = _LAST_READS

    def answered(self) -> None:
        self._lost_at = None

    def progressed(self) -> None:
        self.reset()
        self._reads_left, self._lost_at = _LAST_READS, None

    def despite_breaks(self, stream: Iterator[Output]) -> Iterator[Output]:
        """The stream, ended quietly if it breaks. The run's status then says what happened."""
        try:
            yield from stream
        except RequestError as error:
            if not error.transient or (error.retry_after or 0) > 0:
                raise

    def stream_is_spent(self) -> bool:
        """Counts a read of a finished run's stream. True once a few have brought nothing."""
        if self._reads_left == _LAST_READS:
            self.reset()
        self._reads_left -= 1
        return self._reads_left < 0

    def reconnect(self, longest: float = 1.0) -> None:
        self._context.report("Reconnecting")
        self.wait(longest)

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
        asked = error.retry_after or 0
        if time.monotonic() + asked - self._lost_at >= self._timeout:
            raise AgentError(
                f"Gave up reconnecting (reconnect_timeout is {self._timeout:g} s). {error} The "
                "run may still be going: rejoin it once the server is back."
            )
        self.reconnect(longest=3.0)
        self._context.sleep(asked)


def cut_short(cause: str = "The stream ended before the answer did.") -> RunFailed:
    return RunFailed(
        f"{cause} This server cannot be rejoined, and nothing was sent again, because its "
        "tools may have run. Retry if that is safe."
    )
