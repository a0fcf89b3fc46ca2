"""The clock of a widget's updates. Waking a thread for each token costs more than the token."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .run_context import RunContext

if TYPE_CHECKING:
    import httpx

FRAME_S = 1 / 30
"""A page is sent one update in each frame. Every thread counts frames from the same zero."""
_TRICKLE_BYTES = 16_000
"""After a larger read, waiting would hold the server back."""


def until_next_frame() -> float:
    return FRAME_S - time.monotonic() % FRAME_S


def read_by_frame(response: httpx.Response, context: RunContext) -> Iterator[bytes]:
    """The body's chunks. While text trickles in for a page, the socket is read once in a frame.

    Only httpcore's call to read it says that all that has arrived has been passed on.
    """
    stream, size = response.extensions["network_stream"], 0

    def read(max_bytes: int, timeout: float | None = None) -> bytes:
        nonlocal size
        if context.may_wait_for_frame and size < _TRICKLE_BYTES:
            time.sleep(until_next_frame())
        data: bytes = type(stream).read(stream, max_bytes, timeout)
        size = len(data)
        return data

    stream.read = read
    try:
        yield from response.iter_bytes()
    finally:
        vars(stream).pop("read", None)
