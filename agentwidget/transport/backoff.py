"""The pauses between tries, for all that waits on a server."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator

from .run_context import RunContext

_FIRST_PAUSE_S = 0.05
_LONGEST_PAUSE_S = 60.0


class Backoff:
    """Pauses that double, and that end early if the work is stopped."""

    def __init__(self, context: RunContext) -> None:
        self._context, self._pause = context, _FIRST_PAUSE_S

    def wait(self, longest: float = 1.0) -> None:
        self._context.sleep(min(self._pause, longest))
        self._pause = min(self._pause * 2, _LONGEST_PAUSE_S)

    def reset(self) -> None:
        self._pause = _FIRST_PAUSE_S


def polls(context: RunContext, seconds: float = math.inf, longest: float = 1.0) -> Iterator[None]:
    """Yields at once, and then after each pause of up to `longest`, until the time is up."""
    deadline, backoff = time.monotonic() + seconds, Backoff(context)
    yield
    while time.monotonic() < deadline:
        backoff.wait(longest)
        yield
